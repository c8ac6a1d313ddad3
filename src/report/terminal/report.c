#include "report/terminal/report.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/findings/findings.h"
#include "report/terminal/parts.h"
#include "report/words.h"

#define MAX_SHOWN_FINDINGS 10

static bool wants_colour(FILE *out)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(fileno(out)) && !(refusal && *refusal) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}

void report_heading(const struct report *report, const char *title, const char *detail)
{
	fprintf(report->out, "\n%s%s%s%s%s\n", report->bold, title, report->reset,
		*detail ? ": " : "", detail);
}

static void write_title(const struct report *report)
{
	const struct recording *recording = report->recording;
	uint64_t duration = recording_duration(recording), cpu = targets_cpu_time(recording);

	fprintf(report->out, "%s%s", report->dim,
		recording->processes.count ? subject_words(recording).text : "Profile");
	if (duration)
		fprintf(report->out, ", %s", duration_text(duration).text);
	if (duration && cpu)
		fprintf(report->out, ", using %s of a CPU",
			percent_words(share_of(cpu, duration)).text);
	fprintf(report->out, "%s\n", report->reset);
}

static void write_finding(const struct report *report, const struct finding *finding)
{
	const char *colours[] = { [SEVERITY_NOTICE] = "",
				  [SEVERITY_WARNING] = report->yellow,
				  [SEVERITY_CRITICAL] = report->red };

	fprintf(report->out, "\n%s%s%s%s\n", report->bold, colours[finding->severity],
		finding->lines[0], report->reset);
	for (size_t i = 1; i < finding->line_count; i++)
		fprintf(report->out, "  %s\n", finding->lines[i]);
}

static int write_findings(const struct report *report)
{
	struct findings findings;
	int err = findings_collect(report->recording, &findings);

	for (size_t i = 0; !err && i < MIN(findings.list.count, MAX_SHOWN_FINDINGS); i++)
		write_finding(report, &findings.list.items[i]);
	if (!err && findings.list.count > MAX_SHOWN_FINDINGS)
		fprintf(report->out, "\nand %zu lesser findings, which -o FILE.html shows\n",
			findings.list.count - MAX_SHOWN_FINDINGS);
	if (!err && !findings.list.count)
		fputs("\nNothing stands out in what was measured.\n", report->out);
	findings_free(&findings);
	return err;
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

static void write_drops(FILE *out, const struct metrics *metrics)
{
	const char *lead = "Not measured or not kept: ";
	bool any = false;

	table_for_each(const struct series, series, &metrics->series) {
		struct series_name name = metrics_name(metrics, series);
		const struct series *first = table_at(&metrics->series, 0);

		if (name.metric != METRIC_DROPPED || series->value <= 0)
			continue;
		/* One figure for each reason, over all services. */
		while (first->key.metric != METRIC_DROPPED || first->value <= 0 ||
		       first->key.labels[0] != series->key.labels[0])
			first++;
		if (first != series)
			continue;
		name.service = NULL;
		fprintf(out, "%s%s %s", any ? ", " : lead,
			count_words(to_uint64(metrics_sum(metrics, &name))).text,
			safe_words(name.labels[0]).text);
		any = true;
	}
	if (any)
		fputs(".\n", out);
}

int report_losses(FILE *out, const struct recording *recording)
{
	const struct series_name *lost = SERIES(METRIC_LOST_SAMPLES, NULL);
	struct profile_summary summary = { 0 };
	int err = recording->profiles.count ? summarize_profile(recording, 0, &summary) : 0;
	bool knows_lost = metrics_has(&recording->metrics, lost);

	if (knows_lost)
		fprintf(out, "%s lost.",
			plural_words(to_uint64(metrics_sum(&recording->metrics, lost)), "sample")
				.text);
	if (!err && summary.total)
		fprintf(out, "%sOf the stacks, %s have an unnamed frame and %s are truncated.",
			knows_lost ? " " : "",
			percent_words(share_of(summary.unnamed, summary.total)).text,
			percent_words(share_of(summary.truncated, summary.total)).text);
	if (knows_lost || (!err && summary.total))
		fputc('\n', out);
	write_drops(out, &recording->metrics);
	profile_summary_free(&summary);
	return err;
}

void report_cost(FILE *out, const struct recording *recording)
{
	const struct series_name *overhead = SERIES(METRIC_OVERHEAD, NULL);
	uint64_t cost = to_uint64(metrics_sum(&recording->metrics, overhead) * SECOND);
	uint64_t used = targets_cpu_time(recording);

	if (!metrics_has(&recording->metrics, overhead))
		return;
	fprintf(out, "nodeprof's own cost: %s of CPU time", duration_text(cost).text);
	if (used > cost)
		fprintf(out, ", %.2f%% of the %s that the target%s used",
			100 * share_of(cost, used), duration_text(used).text,
			recording->processes.count > 1 ? "s" : "");
	else if (recording_duration(recording))
		fprintf(out, ", %.2f%% of one CPU",
			100 * share_of(cost, recording_duration(recording)));
	fputs(".\n", out);
}

int report_write(FILE *out, const struct recording *recording)
{
	struct report plain = { out, recording, "", "", "", "", "" };
	struct report coloured = { out,	       recording,  "\033[1m", "\033[2m",
				   "\033[31m", "\033[33m", "\033[0m" };
	const struct report *report = wants_colour(out) ? &coloured : &plain;
	int err;

	write_title(report);
	err = write_findings(report);
	for (uint32_t profile = 0; !err && profile < recording->profiles.count; profile++)
		err = report_profile(report, profile);
	if (!err)
		err = report_metrics(report);
	if (err)
		return err;
	write_notes(report);
	fputc('\n', out);
	err = report_losses(out, recording);
	report_cost(out, recording);
	return err;
}
