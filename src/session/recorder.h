/* Targets and events, running: the one object that every live command drives. */
#pragma once

#include "session/session.h"

struct recorder_options {
	struct target_choice targets;
	struct session_options session;
	const char *service; /* --name, or NULL */
	/* If set, asked for a process's service first; false leaves the choice to nodeprof. */
	bool (*name_service)(pid_t pid, char *name, size_t size);
};

struct recorder;

void recorder_default_options(struct recorder_options *options);

/* Loads the BPF programs. This is the step that needs privilege, and it reads nothing of a target.
 */
int recorder_load(const struct recorder_options *options, struct recorder **loaded,
		  struct error *error);
/* Finds or starts the targets, attaches, and logs "attached". */
int recorder_attach(struct recorder *recorder, struct error *error);
void recorder_free(struct recorder *recorder);

/*
 * Waits for up to `timeout`, and never longer than POLL_INTERVAL; then reads what there is and
 * follows new processes. A signal, or input on `wake_fd` unless that is -1, ends the wait early.
 */
void recorder_step(struct recorder *recorder, uint64_t timeout, int wake_fd);
/* No target is left, and none can come. */
bool recorder_is_done(const struct recorder *recorder);

/* As their session_ namesakes. Each recording holds only what is new, and the current readings. */
const struct recording *recorder_peek(const struct recorder *recorder);
struct recording *recorder_take(struct recorder *recorder);
void recorder_stop(struct recorder *recorder);

/* The command that it started, which is the caller's to wait for, or 0. */
pid_t recorder_command_pid(const struct recorder *recorder);
