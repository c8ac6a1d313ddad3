/* What the commands that watch a live process have in common. */
#pragma once

#include "cli/options.h"
#include "session/recorder.h"

/* The settings of both are a struct recorder_options. */
extern const struct cli_option target_options[], event_options[];
void print_target_help(FILE *out);
void print_event_help(FILE *out);

#define LIVE_OPTION_GROUPS(offset)                                                                 \
	{ "Target", target_options, offset, print_target_help },                                   \
	{                                                                                          \
		"What to watch", event_options, offset, print_event_help                           \
	}

/* Takes the command from `operands`, and checks that the targets were chosen in at most one way. */
int live_choose_targets(struct target_choice *targets, const struct operands *operands,
			struct error *error);
bool live_has_targets(const struct target_choice *targets);
/* The same, where some target must be given. */
int live_require_targets(struct target_choice *targets, const struct operands *operands,
			 struct error *error);

/*
 * Loads and attaches, or returns the status to exit with. From here on SIGINT, SIGTERM and SIGHUP
 * only end live_continues().
 */
int live_start(const struct recorder_options *options, struct recorder **recorder,
	       struct error *error);
/* One step; false once interrupted, out of targets, or past the monotonic `deadline` (0: none). */
bool live_continues(struct recorder *recorder, uint64_t deadline, int wake_fd);
/* Detaches and frees. Returns `status`, or where that is 0 the status of the command it started. */
int live_finish(struct recorder *recorder, int status);
