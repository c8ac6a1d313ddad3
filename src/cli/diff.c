/* `nodeprof diff`: what got faster and slower between two recordings. */
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/outfile.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "report/diff/folded.h"
#include "report/diff/wording.h"
#include "report/html/diff_page.h"
#include "report/svg.h"
#include "report/terminal/diff_report.h"

struct diff_settings {
	struct outputs outputs;
	const char *event;
	enum diff_basis basis;
	double fail_above; /* a fraction; negative for never */
};

static const struct diff_format {
	const char *extension;
	int (*write)(FILE *out, const struct diff *diff);
} diff_formats[] = {
	{ ".folded", folded_write_diff },
	{ ".html", diff_write_html },
	{ ".svg", svg_write_diff },
};

static const struct diff_format *diff_format_for(const char *path)
{
	const struct format *format = format_for_path(path, NULL);

	array_for_each(candidate, diff_formats)
		if (format && strcmp(format->extensions[0], candidate->extension) == 0)
			return candidate;
	return NULL;
}

static int parse_output(void *field, const char *path, struct error *error)
{
	if (!diff_format_for(path))
		return fail(
			error, -EINVAL,
			"a diff cannot be written to %s. End the name in .svg, .html or .folded.",
			path);
	return output_options[0].parse(field, path, error);
}

static int parse_basis(void *field, const char *text, struct error *error)
{
	static const char *const names[] = {
		[DIFF_BY_RATE] = "rate", [DIFF_BY_SHARE] = "share", [DIFF_BY_TOTAL] = "total"
	};

	for (enum diff_basis basis = DIFF_BY_RATE; basis < ARRAY_SIZE(names); basis++) {
		if (strcasecmp(text, names[basis]) == 0) {
			*(enum diff_basis *)field = basis;
			return 0;
		}
	}
	return fail(error, -EINVAL, "'%s' is no way to compare. Use rate, share or total.", text);
}

static int parse_percent(void *field, const char *text, struct error *error)
{
	size_t length = strspn(text, "0123456789.");
	char *end;
	double percent = strtod(text, &end);

	if (!length || end != text + length || (*end && strcmp(end, "%") != 0))
		return fail(error, -EINVAL,
			    "'%s' is not a percentage. Write 5 or 2.5, for example.", text);
	*(double *)field = percent / 100;
	return 0;
}

#define SETTING(field) offsetof(struct diff_settings, field)

static const struct cli_option options[] = {
	{ "output", 'o', "FILE", "write a red and blue .svg or .html, or .folded; repeatable",
	  parse_output, SETTING(outputs) },
	{ "event", 'e', "EVENT", "whose stacks to compare (the first in BEFORE)", option_text,
	  SETTING(event) },
	{ "by", 0, "BASIS", "rate (per second; where known), share, or total (for equal work)",
	  parse_basis, SETTING(basis) },
	{ "fail-above", 0, "PERCENT", "exit 1 if anything grew by more than this, beyond noise",
	  parse_percent, SETTING(fail_above) },
	{ NULL },
};

static const struct option_group groups[] = { { "Options", options }, { NULL } };

static void set_defaults(void *settings)
{
	((struct diff_settings *)settings)->fail_above = -1;
}

static int compare_files(const struct diff_settings *settings, char **paths, struct diff *diff,
			 struct error *error)
{
	struct recording *sides[DIFF_SIDES] = { 0 };
	int err = 0;

	for (enum diff_side side = 0; side < DIFF_SIDES && !err; side++)
		err = format_load(paths[side], &sides[side], error);
	if (!err && settings->event &&
	    recording_find_profile(sides[DIFF_BEFORE], settings->event) < 0 &&
	    recording_find_profile(sides[DIFF_AFTER], settings->event) < 0)
		err = inputs_lack_event(sides[DIFF_BEFORE], settings->event, error);
	if (!err)
		err = diff_compute(diff, sides[DIFF_BEFORE], sides[DIFF_AFTER], settings->event,
				   settings->basis, error);
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		diff->names[side] = strcmp(paths[side], "-") == 0 ? "standard input" : paths[side];
		recording_free(sides[side]);
	}
	return err;
}

static int save(const char *path, const struct diff *diff, struct error *error)
{
	struct outfile file;
	int err;

	if (!diff->both && diff_format_for(path)->write != diff_write_html)
		return fail(error, -ENODATA, "%s would hold only stacks, but %s", path,
			    diff->without_stacks.message);
	err = outfile_open(&file, path, error);
	if (err)
		return err;
	if (diff_format_for(path)->write(file.stream, diff)) {
		outfile_discard(&file);
		return fail_no_memory(error);
	}
	err = outfile_commit(&file, error);
	if (!err && strcmp(path, "-") != 0)
		log_info("wrote %s", path);
	return err == -EPIPE ? 0 : err;
}

static int write_results(const struct outputs *outputs, const struct diff *diff,
			 struct error *error)
{
	FILE *table = stdout;
	int err = 0;

	for (size_t i = 0; i < outputs->count; i++)
		if (strcmp(outputs->paths[i], "-") == 0)
			table = stderr;
	diff_write_table(table, diff);
	if ((fflush(table) || ferror(table)) && errno != EPIPE)
		return fail(error, -EIO, "cannot print the table: %s.", strerror(errno));
	for (size_t i = 0; i < outputs->count && !err; i++)
		err = save(outputs->paths[i], diff, error);
	return err;
}

static int check_measures(const struct measures *measures, double threshold, struct error *error)
{
	const struct measure *worst = measures_worst(measures, threshold);
	struct measure_words words;

	if (!worst)
		return 0;
	word_measure(measures, worst, &words);
	return fail(error, -ERANGE, "%s: %s went from %s to %s, which is above --fail-above %g.",
		    topic_titles[kind_of(worst)->topic], words.name.text,
		    words.values[DIFF_BEFORE].text, words.values[DIFF_AFTER].text, 100 * threshold);
}

static int check_stacks(const struct diff *diff, double threshold, struct error *error)
{
	const struct function_change *function;
	double growth = diff_worst_growth(diff, threshold, &function);

	if (growth <= 0)
		return 0;
	return fail(error, -ERANGE,
		    "%s grew by %.1f%% of the whole, which is above --fail-above %g.",
		    function ? diff_function_words(diff, function).text : "the total cost",
		    100 * growth, 100 * threshold);
}

static int run(void *raw_settings, const struct operands *operands, struct error *error)
{
	const struct diff_settings *settings = raw_settings;
	struct diff diff = { 0 };
	int err;

	if (inputs_check(operands, &settings->outputs, error))
		return EXIT_USAGE;
	if (operands->count != DIFF_SIDES)
		return fail(error, EXIT_USAGE, "diff compares two files. Give BEFORE and AFTER.");
	err = outputs_check(&settings->outputs, error);
	if (!err)
		err = compare_files(settings, operands->words, &diff, error);
	if (!err)
		err = write_results(&settings->outputs, &diff, error);
	if (!err && settings->fail_above >= 0)
		err = check_stacks(&diff, settings->fail_above, error);
	if (!err && settings->fail_above >= 0 && !settings->event)
		err = check_measures(&diff.measures, settings->fail_above, error);
	diff_free(&diff);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command diff_command = {
	.name = "diff",
	.usage = "BEFORE AFTER [-o FILE]...",
	.summary = "show what got better and worse between two recordings",
	.details =
		"Compares two profiles in any format that 'report' reads. It allows for different durations\n"
		"and rates, follows functions whose line or directory moved, and sets sampling noise apart.\n"
		"Of two .nodeprof files it also compares stalls, routes, calls a request, errors and memory.",
	.groups = groups,
	.settings_size = sizeof(struct diff_settings),
	.set_defaults = set_defaults,
	.run = run,
};
