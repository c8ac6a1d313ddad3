#include "report/terminal/report.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/labels.h"
#include "report/summary.h"
#include "report/terminal/parts.h"
#include "report/words.h"

static bool wants_colour(FILE *out)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(fileno(out)) && !(refusal && *refusal) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}

static void write_title(const struct report *report)
{
	const struct recording *recording = report->recording;
	uint64_t duration = recording_covered_time(recording, NULL, 0),
		 cpu = targets_cpu_time(recording);

	fprintf(report->out, "%s%s", report->dim,
		recording->processes.count ? subject_words(recording).text : "Profile");
	if (duration)
		fprintf(report->out, ", %s", duration_text(duration).text);
	if (duration && cpu)
		fprintf(report->out, ", using %s of a CPU",
			percent_words(share_of(cpu, duration)).text);
	fprintf(report->out, "%s\n", report->reset);
}

static void write_notes(const struct report *report)
{
	if (report->recording->notes.count)
		report_heading(report, "Notes", "");
	vec_for_each(note, &report->recording->notes) {
		fputs("  ", report->out);
		text_write_escaped(report->out, *note, "");
		fputc('\n', report->out);
	}
}

int report_write(FILE *out, const struct recording *recording)
{
	bool several = has_several_services(recording);
	struct report plain = { out, recording, several, "", "", "", "", "" };
	struct report coloured = { out,	      recording,  several,    "\033[1m",
				   "\033[2m", "\033[31m", "\033[33m", "\033[0m" };
	const struct report *report = wants_colour(out) ? &coloured : &plain;
	int err;

	write_title(report);
	err = report_findings(report) ?: report_startup(report);
	for (uint32_t profile = 0; !err && profile < recording->profiles.count; profile++)
		err = report_profile(report, profile);
	if (!err)
		err = report_metrics(report);
	if (!err)
		err = report_coverage(report);
	if (err)
		return err;
	write_notes(report);
	fputc('\n', out);
	err = report_losses(out, recording);
	report_cost(out, recording);
	return err;
}
