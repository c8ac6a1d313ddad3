/* `nodeprof report`: read, merge and convert files, or what the service kept. It needs no root. */
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "model/merge.h"
#include "service/history/query.h"

struct report_settings {
	struct merge_filter filter;
	uint64_t last_ns;
	const char *state_directory, *event;
	struct outputs outputs;
};

/* The last time that the local clock showed it. */
static bool parse_time_of_day(const char *text, uint64_t *unix_ns)
{
	for (int days_ago = 0; days_ago < 2; days_ago++) {
		time_t day = time(NULL) - days_ago * 24L * 60 * 60;
		char stamp[64];
		struct tm local;
		size_t length = strftime(stamp, sizeof(stamp), "%F ", localtime_r(&day, &local));

		snprintf(stamp + length, sizeof(stamp) - length, "%s%s",
			 strcspn(text, ":") == 1 ? "0" : "", text);
		if (timestamp_parse(stamp, unix_ns) && *unix_ns <= clock_unix())
			return true;
	}
	return false;
}

static int parse_time(void *field, const char *text, struct error *error)
{
	uint64_t *unix_ns = field, now = clock_unix(), ago;

	if (timestamp_parse(text, unix_ns) || parse_time_of_day(text, unix_ns))
		return 0;
	if (duration_parse(text, true, &ago, NULL))
		return fail(
			error, -EINVAL,
			"'%s' is not a time. Write 03:15, 2026-03-01T03:15:00Z, or 2h for two hours ago.",
			text);
	*unix_ns = now - ago;
	return 0;
}

#define SETTING(field) offsetof(struct report_settings, field)

static const struct cli_option choice_options[] = {
	{ "last", 0, "DURATION", "the service's history of the last 10m, 2h...", option_duration,
	  SETTING(last_ns) },
	{ "since", 0, "TIME", "from 03:15, 2026-03-01T03:15:00Z, or 2h (ago)", parse_time,
	  SETTING(filter.since) },
	{ "until", 0, "TIME", "up to such a time", parse_time, SETTING(filter.until) },
	{ "service", 0, "NAME", "only this service, or those that match a glob", option_text,
	  SETTING(filter.service) },
	{ "state-dir", 0, "DIR", "where the history is (" DEFAULT_STATE_DIRECTORY ")", option_text,
	  SETTING(state_directory) },
	{ "event", 'e', "EVENT", "whose stacks go into a file that holds one kind", option_text,
	  SETTING(event) },
	{ NULL },
};

static const struct option_group groups[] = {
	{ "What to read", choice_options },
	OUTPUT_OPTION_GROUP(SETTING(outputs)),
	{ NULL },
};

static bool is_filtered(const struct merge_filter *filter)
{
	return filter->since || filter->until || filter->service;
}

static int check_usage(struct report_settings *settings, const struct operands *operands,
		       struct error *error)
{
	struct merge_filter *filter = &settings->filter;

	if (settings->last_ns && filter->since)
		return fail(error, -EINVAL,
			    "--last and --since both say where to start. Give one.");
	if (settings->last_ns)
		filter->since = (filter->until ? filter->until : clock_unix()) -
				MIN(settings->last_ns, filter->until ? filter->until : UINT64_MAX);
	if (filter->until && filter->until <= filter->since)
		return fail(error, -EINVAL, "--until is not after --since. Swap them.");
	if (operands->count && (settings->last_ns || settings->state_directory))
		return fail(
			error, -EINVAL,
			"--last and --state-dir read the service's history. Give them or files, not both.");
	if (!operands->count && !is_filtered(filter) && !settings->state_directory)
		return fail(
			error, -EINVAL,
			"nothing to read. Give files, - for standard input, or --last 10m for the service's history.");
	return inputs_check(operands, &settings->outputs, error);
}

/* Takes `part`. */
static int add_part(struct recording **whole, struct recording *part,
		    const struct merge_filter *filter, struct error *error)
{
	int err;

	if (!*whole && !is_filtered(filter)) {
		*whole = part;
		return 0;
	}
	if (!*whole)
		*whole = recording_new();
	if (*whole)
		(*whole)->metrics.is_unlimited |= part->metrics.is_unlimited;
	err = *whole ? recording_merge(*whole, part, filter, error) : fail_no_memory(error);
	recording_free(part);
	return err;
}

static bool is_empty(const struct recording *recording)
{
	return !recording->samples.count && !recording->events.count &&
	       !recording->metrics.series.count;
}

static int read_files(const struct operands *operands, const struct merge_filter *filter,
		      struct recording **whole, struct error *error)
{
	for (size_t i = 0; i < operands->count; i++) {
		struct recording *part;
		int err = format_load(operands->words[i], &part, error);

		/* One idle process among many should not stop the report. */
		if (err == -ENODATA && (*whole || i + 1 < operands->count)) {
			log_warning("%s", error->message);
			*error->message = '\0';
			continue;
		}
		if (err)
			return err;
		err = add_part(whole, part, filter, error);
		if (err)
			return fail(error, err, "cannot add %s: %s", operands->words[i],
				    error->message);
	}
	if (!*whole || (is_filtered(filter) && is_empty(*whole)))
		return fail(
			error, -ENODATA,
			"nothing in the files matches --since, --until and --service. Try without them.");
	if (filter->since || filter->until)
		(*whole)->coverage.asked = (struct span){ filter->since, filter->until };
	recording_sort(*whole);
	return 0;
}

static int put_first(struct recording *recording, const char *event, struct error *error)
{
	int index = recording_find_profile(recording, event);

	if (index < 0)
		return inputs_lack_event(recording, event, error);
	return recording_put_profile_first(recording, index) ? fail_no_memory(error) : 0;
}

/* Converting can only lose, and an empty file should not come as a surprise. */
static void warn_of_empty_outputs(const struct outputs *outputs, const struct recording *recording)
{
	for (size_t i = 0; i < outputs->count; i++) {
		unsigned holds = format_for_path(outputs->paths[i], NULL)->holds;
		const char *missing = NULL;

		if (holds == HOLDS_FIRST_PROFILE && !recording_total_weight(recording, 0))
			missing = "stacks";
		else if (holds == HOLDS_EVENTS && !recording->events.count)
			missing = "events";
		else if (!holds && !recording->metrics.series.count)
			missing = "metrics";
		if (missing)
			log_warning("what was read holds no %s, so %s will hold none.", missing,
				    outputs->paths[i]);
	}
}

static int run(void *raw_settings, const struct operands *operands, struct error *error)
{
	struct report_settings *settings = raw_settings;
	const struct merge_filter *filter = &settings->filter;
	struct recording *recording = NULL;
	int err;

	if (check_usage(settings, operands, error))
		return EXIT_USAGE;
	err = outputs_check(&settings->outputs, error);
	if (!err && operands->count)
		err = read_files(operands, filter, &recording, error);
	else if (!err)
		err = history_read(
			settings->state_directory,
			&(struct history_query){ filter->since, filter->until, filter->service },
			&recording, error);
	if (!err && settings->event)
		err = put_first(recording, settings->event, error);
	if (!err) {
		warn_of_empty_outputs(&settings->outputs, recording);
		err = outputs_write(&settings->outputs, recording);
	}
	recording_free(recording);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command report_command = {
	.name = "report",
	.usage = "FILE... [-o FILE]...\n       nodeprof report --last DURATION [-o FILE]...",
	.summary = "read, merge and convert files, or what the service kept",
	.details =
		"Reads .nodeprof, folded stacks, pprof, .cpuprofile, .heapprofile and .jsonl files,\n"
		"DevTools traces and 'perf script' text, gzipped or not; - is standard input. Merges them,\n"
		"prints the report, and writes each -o file. Without files it reads the service's history.",
	.groups = groups,
	.settings_size = sizeof(struct report_settings),
	.run = run,
};
