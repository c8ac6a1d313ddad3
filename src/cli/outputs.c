#include "cli/outputs.h"

#include <string.h>

#include "base/log.h"
#include "base/outfile.h"
#include "report/terminal/report.h"

#define MAX_METRIC_PREFIX 64

static bool has_path(const struct outputs *outputs, const char *path)
{
	for (size_t i = 0; i < outputs->count; i++)
		if (strcmp(outputs->paths[i], path) == 0)
			return true;
	return false;
}

static int parse_output(void *field, const char *path, struct error *error)
{
	struct outputs *outputs = field;

	if (!format_for_path(path, error))
		return -EINVAL;
	if (outputs->count == MAX_OUTPUTS)
		return fail(
			error, -E2BIG,
			"too many files: the limit is %d. 'nodeprof report' can convert one later.",
			MAX_OUTPUTS);
	if (!has_path(outputs, path))
		outputs->paths[outputs->count++] = path;
	return 0;
}

int option_metric_prefix(void *field, const char *text, struct error *error)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
	size_t length = strspn(text, allowed);

	if (text[length] || length > MAX_METRIC_PREFIX || (text[0] >= '0' && text[0] <= '9'))
		return fail(
			error, -EINVAL,
			"'%s' cannot start a metric's name. Use up to %d letters, digits and _, and no digit first.",
			text, MAX_METRIC_PREFIX);
	*(const char **)field = text;
	return 0;
}

const struct cli_option output_options[] = {
	{ "output", 'o', "FILE", "write a file, in the format of its extension; repeatable",
	  parse_output, 0 },
	{ "metric-prefix", 0, "TEXT", "put this before the name of every metric",
	  option_metric_prefix, offsetof(struct outputs, options.metric_prefix) },
	{ NULL },
};

void print_format_help(FILE *out)
{
	const struct format *format;

	fputs("\nFiles (-o - writes folded stacks to standard output):\n", out);
	for (size_t i = 0; (format = format_at(i)); i++) {
		char term[64];

		snprintf(term, sizeof(term), "%s%s%s", format->extensions[0],
			 format->extensions[1] ? ", " : "", format->extensions[1] ?: "");
		options_print_row(out, term, format->summary);
	}
}

int outputs_check(const struct outputs *outputs, struct error *error)
{
	int err = 0;

	for (size_t i = 0; i < outputs->count && !err; i++)
		err = outfile_check(outputs->paths[i], error);
	return err;
}

unsigned outputs_hold(const struct outputs *outputs)
{
	unsigned holds = 0;

	for (size_t i = 0; i < outputs->count; i++)
		holds |= format_for_path(outputs->paths[i], NULL)->holds;
	return holds;
}

static int print_report(FILE *out, const struct recording *recording)
{
	int err = report_write(out, recording);

	if (!err && (fflush(out) || ferror(out)))
		err = -errno;
	/* Whoever closed the pipe has read what they wanted. */
	if (!err || err == -EPIPE)
		return 0;
	log_info("cannot print the report: %s.", strerror(-err));
	return err;
}

int outputs_write(const struct outputs *outputs, const struct recording *recording)
{
	int failure = print_report(has_path(outputs, "-") ? stderr : stdout, recording);

	for (size_t i = 0; i < outputs->count; i++) {
		const char *path = outputs->paths[i];
		struct error error;
		int err = format_save(path, recording, &outputs->options, &error);

		if (err && err != -EPIPE) {
			log_info("%s", error.message);
			failure = err;
		} else if (strcmp(path, "-") != 0) {
			log_info("wrote %s", path);
		}
	}
	return failure;
}
