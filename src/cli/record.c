/* `nodeprof record`, the front door: watch, then print the report and write the files. */
#include <stdlib.h>
#include <time.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/live.h"
#include "cli/outputs.h"
#include "session/census_spawn.h"
#include "session/requirements.h"

struct record_settings {
	struct recorder_options recorder;
	struct outputs outputs;
	uint64_t duration_ns;
	char default_paths[2][64];
};

static const struct cli_option record_options[] = {
	{ "duration", 'd', "DURATION", "stop after this long: 30s, 5m (until Ctrl-C)",
	  option_duration, offsetof(struct record_settings, duration_ns) },
	{ NULL },
};

static const struct option_group groups[] = {
	LIVE_OPTION_GROUPS(offsetof(struct record_settings, recorder)),
	{ "How long", record_options },
	OUTPUT_OPTION_GROUP(offsetof(struct record_settings, outputs)),
	{ NULL },
};

static void set_defaults(void *settings)
{
	struct recorder_options *options = &((struct record_settings *)settings)->recorder;

	recorder_default_options(options);
	options->session.reports_exits = true;
	options->session.start_census = census_spawn;
}

/* `pid` is 0 where the targets have no first one. */
static void name_default_outputs(struct record_settings *settings, pid_t pid)
{
	static const char *const extensions[] = { "folded", "html" };
	char when[20], who[12] = "all";
	time_t now = time(NULL);
	struct tm local;

	strftime(when, sizeof(when), "%Y%m%dT%H%M%S", localtime_r(&now, &local));
	if (pid)
		snprintf(who, sizeof(who), "%d", pid);
	for (size_t i = 0; i < ARRAY_SIZE(extensions); i++) {
		snprintf(settings->default_paths[i], sizeof(settings->default_paths[i]),
			 "nodeprof-%s-%s.%s", who, when, extensions[i]);
		settings->outputs.paths[i] = settings->default_paths[i];
	}
	settings->outputs.count = ARRAY_SIZE(extensions);
}

/* Whether `db` was asked for by name, and an output will show who made its calls. */
static bool wants_all_calls(const struct event_set *set, unsigned held)
{
	const struct chosen_event *db = event_set_find(set, EVENT_DB);

	return db && db->was_named &&
	       held & (HOLDS_ALL_PROFILES | HOLDS_EVENTS |
		       (db->config.slot ? 0 : HOLDS_FIRST_PROFILE));
}

/* Stacks and lines cost far more than counts, so take only those that something will show. */
static void choose_views(struct event_set *set, unsigned held)
{
	for (size_t slot = 0; slot < set->count; slot++) {
		struct chosen_event *event = &set->events[slot];

		event->config.stacks =
			slot == 0 || event->id == EVENT_CPU || event->id == EVENT_STALL ||
			event_types[event->id].needs_stacks ||
			(event->was_named && (!event_types[event->id].by_default ||
					      (held & (HOLDS_ALL_PROFILES | HOLDS_EVENTS))));
		/* The report tells why a function lost its code, which only its lines say. */
		event->config.lines =
			event->was_named && ((held & HOLDS_EVENTS) || event->id == EVENT_DEOPT);
	}
}

static void show_progress(const struct recorder *recorder, uint64_t elapsed)
{
	const struct metrics *metrics = &recorder_peek(recorder)->metrics;

	log_status(
		"nodeprof: %llu s, %.0f samples, %.0f requests, %.0f stalls. Ctrl-C for the report.",
		elapsed / SECOND, metrics_sum(metrics, SERIES(METRIC_SAMPLES, NULL)),
		metrics_sum(metrics, SERIES(METRIC_HTTP_SERVER_REQUESTS, NULL)),
		metrics_sum(metrics, SERIES(METRIC_LOOP_STALLS, NULL)));
}

static struct recording *watch(struct recorder *recorder, uint64_t duration_ns)
{
	uint64_t start = clock_monotonic(), next_progress = 0;

	while (live_continues(recorder, duration_ns ? start + duration_ns : 0, -1)) {
		uint64_t elapsed = clock_monotonic() - start;

		if (elapsed >= next_progress) {
			census_reap();
			show_progress(recorder, elapsed);
			next_progress = elapsed - elapsed % SECOND + SECOND;
		}
	}
	log_clear_status();
	recorder_stop(recorder);
	return recorder_take(recorder);
}

static int run(void *argument, const struct operands *operands, struct error *error)
{
	struct record_settings *settings = argument;
	struct target_choice *targets = &settings->recorder.targets;
	bool has_default_outputs = !settings->outputs.count;
	struct recording *recording;
	struct recorder *recorder;
	int status, err;

	if (live_require_targets(targets, operands, error))
		return EXIT_USAGE;
	if (has_default_outputs)
		name_default_outputs(settings, targets->pids[0]);
	settings->recorder.session.explains_startup = targets->command;
	if (!settings->recorder.session.omits_awaits)
		event_set_imply_awaits(&settings->recorder.session.events);
	choose_views(&settings->recorder.session.events, outputs_hold(&settings->outputs));
	settings->recorder.session.follows_all_calls = wants_all_calls(
		&settings->recorder.session.events, outputs_hold(&settings->outputs));
	/* Without root nothing else matters, so that is said first. */
	if (requirements_check(error) || outputs_check(&settings->outputs, error))
		return EXIT_FAILURE;
	status = live_start(&settings->recorder, &recorder, error);
	if (status)
		return status;
	if (has_default_outputs && targets->command)
		name_default_outputs(settings, recorder_command_pid(recorder));

	recording = watch(recorder, settings->duration_ns);
	err = recording ? outputs_write(&settings->outputs, recording) : fail_no_memory(error);
	recording_free(recording);
	return live_finish(recorder, err ? EXIT_FAILURE : EXIT_SUCCESS);
}

const struct command record_command = {
	.name = "record",
	.usage = "TARGET [-d DURATION] [-e EVENTS] [-F HZ] [-o FILE]...",
	.summary = "watch, then print a report and write files",
	.details =
		"Watches until Ctrl-C, the end of -d, or the target's exit. Then it prints the report and\n"
		"writes nodeprof-PID-TIME.folded and .html, or the files that -o names.",
	.groups = groups,
	.settings_size = sizeof(struct record_settings),
	.set_defaults = set_defaults,
	.run = run,
};
