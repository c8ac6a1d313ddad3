/* `nodeprof trace`: a line for each event, as it happens. */
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/command.h"
#include "cli/live.h"
#include "cli/trace/line_queue.h"
#include "format/jsonl/jsonl.h"
#include "report/terminal/trace_line.h"

/* An event is known at its end and ordered by its start, so a line waits this long for earlier
 * ones. */
#define ORDER_WINDOW (500 * MILLISECOND)
/* For the reader, in each step; and at the end, for any sign of it. */
#define STEP_PATIENCE (40 * MILLISECOND)
#define LAST_PATIENCE (2 * SECOND)

struct trace_settings {
	struct recorder_options recorder;
	uint64_t duration_ns, min_ns;
	bool stacks, json;
};

struct trace {
	const struct trace_settings *settings;
	struct line_queue queue;
	uint64_t latest; /* the Unix time of the last step */
	struct metrics losses;
};

#define AT(member) offsetof(struct trace_settings, member)

static const struct cli_option trace_options[] = {
	{ "duration", 'd', "DURATION", "stop after this long: 30s, 5m (until Ctrl-C)",
	  option_duration, AT(duration_ns) },
	{ "min", 0, "DURATION", "only events that last at least this long: 1ms", option_threshold,
	  AT(min_ns) },
	{ "stacks", 0, NULL, "the stack of each, innermost first", option_flag, AT(stacks) },
	{ "json", 0, NULL, "one JSON object for each", option_flag, AT(json) },
	{ NULL },
};

static const struct option_group groups[] = {
	LIVE_OPTION_GROUPS(AT(recorder)),
	{ "Lines", trace_options },
	{ NULL },
};

static void set_defaults(void *settings)
{
	recorder_default_options(&((struct trace_settings *)settings)->recorder);
}

static void choose_views(struct trace_settings *settings)
{
	struct event_set *set = &settings->recorder.session.events;
	const struct chosen_event *db = event_set_find(set, EVENT_DB);

	if (db && db->was_named && !settings->recorder.session.omits_awaits) {
		event_set_imply_awaits(set);
		settings->recorder.session.follows_all_calls = settings->stacks;
	}
	for (struct chosen_event *event = set->events; event < set->events + set->count; event++) {
		event->config.lines = !event->is_implied;
		event->config.min_ns = settings->min_ns;
		/* These say little without theirs. */
		event->config.stacks =
			settings->stacks || event->id == EVENT_CPU || event->id == EVENT_STALL;
	}
}

static void queue_event(struct trace *trace, const struct recording *recording,
			const struct event *event)
{
	const struct process *process = recording_find_process(recording, event->pid);
	char *text = NULL;
	size_t length = 0;
	FILE *out = line_queue_is_full(&trace->queue) ? NULL : open_memstream(&text, &length);

	if (out && trace->settings->json)
		jsonl_write_event(out, &recording->stacks, event,
				  process ? process->service : NULL);
	else if (out)
		trace_line_write(out, &recording->stacks, event, trace->settings->stacks);
	if (out && fclose(out)) {
		free(text);
		text = NULL;
	}
	line_queue_add(&trace->queue, event->time, text, length);
}

static void keep_losses(struct trace *trace, const struct metrics *metrics)
{
	table_for_each(struct series, series, &metrics->series) {
		struct series_name name = metrics_name(metrics, series);

		if (name.metric == METRIC_DROPPED && series->value > 0)
			metrics_add(&trace->losses, SERIES(METRIC_DROPPED, "", name.labels[0]),
				    series->value);
	}
}

static void take_events(struct trace *trace, struct recorder *recorder)
{
	struct recording *recording = recorder_take(recorder);

	if (!recording) /* they stay for the next step */
		return;
	vec_for_each(event, &recording->events)
		if (event->duration_ns >= trace->settings->min_ns)
			queue_event(trace, recording, event);
	keep_losses(trace, &recording->metrics);
	recording_free(recording);
}

static int write_due_lines(struct trace *trace)
{
	uint64_t now = clock_unix();
	bool clock_stepped_back = now < trace->latest;

	trace->latest = now;
	return line_queue_write(&trace->queue, clock_stepped_back ? UINT64_MAX : now - ORDER_WINDOW,
				clock_monotonic() + STEP_PATIENCE);
}

static int write_last_lines(struct line_queue *queue)
{
	size_t before = SIZE_MAX;
	int err = 0;

	while (!err && queue->lines.count && queue->bytes - queue->written < before) {
		before = queue->bytes - queue->written;
		err = line_queue_write(queue, UINT64_MAX, clock_monotonic() + LAST_PATIENCE);
	}
	return err;
}

static int follow(struct trace *trace, struct recorder *recorder)
{
	uint64_t duration_ns = trace->settings->duration_ns;
	uint64_t deadline = duration_ns ? clock_monotonic() + duration_ns : 0;
	int err = 0;

	while (!err && live_continues(recorder, deadline, -1)) {
		take_events(trace, recorder);
		err = write_due_lines(trace);
	}
	recorder_stop(recorder);
	take_events(trace, recorder);
	return err ?: write_last_lines(&trace->queue);
}

static void report_losses(const struct trace *trace)
{
	if (trace->queue.lost)
		log_warning(
			"lost %llu lines that the reader was too slow for. Write to a file, or ask for fewer with --min.",
			(unsigned long long)trace->queue.lost);
	table_for_each(struct series, series, &trace->losses.series) {
		const char *reason = metrics_name(&trace->losses, series).labels[0];

		if (!strcmp(reason, "ring_full"))
			log_warning(
				"lost %.0f lines that came faster than nodeprof could read. Ask for fewer with --min.",
				series->value);
		else
			log_warning("dropped %.0f for the reason %s.", series->value, reason);
	}
}

static int run(void *argument, const struct operands *operands, struct error *error)
{
	struct trace_settings *settings = argument;
	struct trace trace = { settings, { STDOUT_FILENO } };
	struct recorder *recorder;
	int status, err;

	if (live_require_targets(&settings->recorder.targets, operands, error))
		return EXIT_USAGE;
	if (settings->recorder.session.events.is_default)
		return fail(error, EXIT_USAGE,
			    "trace what? Name events with -e, such as -e gc or -e fs,dns.");
	choose_views(settings);
	status = live_start(&settings->recorder, &recorder, error);
	if (status)
		return status;
	if (!settings->json && isatty(STDOUT_FILENO)) {
		trace_line_write_heading(stdout);
		fflush(stdout);
	}

	metrics_init(&trace.losses);
	err = follow(&trace, recorder);
	line_queue_free(&trace.queue);
	if (err != -EPIPE)
		report_losses(&trace);
	metrics_free(&trace.losses);
	if (err && err != -EPIPE)
		status = fail(error, EXIT_FAILURE, "cannot write the lines: %s.", strerror(-err));
	return live_finish(recorder, status);
}

const struct command trace_command = {
	.name = "trace",
	.usage = "TARGET -e EVENTS [-d DURATION] [--min DURATION] [--stacks] [--json]",
	.summary = "print a line for each event, as it happens",
	.details =
		"Prints a line for each event: when it began, the process, the thread, the event, how long it\n"
		"took, and its details. For example: nodeprof trace -p PID -e gc --min 1ms",
	.groups = groups,
	.settings_size = sizeof(struct trace_settings),
	.set_defaults = set_defaults,
	.run = run,
};
