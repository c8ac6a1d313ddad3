#include "files/formats.h"

#include <string.h>
#include <strings.h>

#include "base/outfile.h"
#include "format/cpuprofile/cpuprofile.h"
#include "format/folded/folded.h"
#include "format/history/recording_file.h"
#include "format/jsonl/jsonl.h"
#include "format/pprof/pprof.h"
#include "format/prometheus/prometheus.h"
#include "report/findings/json.h"
#include "format/v8_profile/v8_profile.h"
#include "report/html/html.h"
#include "report/svg.h"

/* clang-format off */
static const struct format formats[] = {
	{ { ".folded" }, "folded stacks; - is standard output", HOLDS_FIRST_PROFILE,
	  folded_write, folded_read },
	{ { ".html" }, "the whole report in one offline page", HOLDS_ALL_PROFILES,
	  html_write },
	{ { ".svg" }, "a flame graph", HOLDS_FIRST_PROFILE,
	  svg_write },
	/* Before pprof, which takes any other bytes for its own. */
	{ { ".nodeprof" }, "the whole recording, for `nodeprof report`", HOLDS_ALL_PROFILES | HOLDS_EVENTS,
	  recording_file_write, recording_file_read, recording_file_recognises },
	{ { ".pb.gz", ".pprof" }, "gzipped pprof", HOLDS_ALL_PROFILES,
	  pprof_write, pprof_read, pprof_recognises },
	{ { ".json" }, "the findings as data, for scripts and CI", 0,
	  report_json_write },
	{ { ".prom" }, "every histogram and counter, as Prometheus text", 0,
	  prometheus_write },
	{ { ".jsonl" }, "one JSON object per event", HOLDS_EVENTS,
	  jsonl_write, jsonl_read, jsonl_recognises },
	/* After .jsonl, since it takes any other JSON for its own. */
	{ { ".cpuprofile" }, "a Chrome DevTools profile", HOLDS_FIRST_PROFILE,
	  cpuprofile_write, v8_profile_read, v8_profile_recognises },
};
/* clang-format on */

const struct format *format_at(size_t index)
{
	return index < ARRAY_SIZE(formats) ? &formats[index] : NULL;
}

static bool has_extension(const char *path, const char *extension)
{
	size_t length = strlen(path), extension_length = strlen(extension);

	return length >= extension_length &&
	       strcasecmp(path + length - extension_length, extension) == 0;
}

const struct format *format_for_path(const char *path, struct error *error)
{
	char choices[128] = "";
	size_t used = 0;

	if (strcmp(path, "-") == 0)
		return &formats[0];
	array_for_each(format, formats) {
		for (const char *const *extension = format->extensions; *extension; extension++) {
			if (has_extension(path, *extension))
				return format;
			used += snprintf(choices + used, sizeof(choices) - used, "%s%s",
					 used ? ", " : "", *extension);
		}
	}
	error_describe(error, "cannot tell a format from the name %s. End it in one of %s.", path,
		       choices);
	return NULL;
}

int format_save(const char *path, const struct recording *recording,
		const struct write_options *options, struct error *error)
{
	const struct format *format = format_for_path(path, error);
	struct outfile file;
	int err;

	if (!format)
		return -EINVAL;
	err = outfile_open(&file, path, error);
	if (err)
		return err;
	err = format->write(file.stream, recording, options, error);
	if (!err)
		return outfile_commit(&file, error);
	outfile_discard(&file);
	return err;
}
