/* The report's account of what was not seen, and of what seeing the rest cost. */
#include "model/labels.h"
#include "report/summary.h"
#include "report/terminal/parts.h"

#define MAX_ROWS 10
#define MOSTLY_WATCHED 0.9

static void start_row(const struct report *report, size_t *rows)
{
	if (!(*rows)++)
		report_heading(report, "Not watched", "");
}

/* Those that started late, ended early or were down. */
static int write_services(const struct report *report, size_t *rows)
{
	const struct recording *recording = report->recording;
	uint64_t all = recording_covered_time(recording, NULL, 0);
	struct table told = SET_OF(const char *); /* interned, so that the pointer is a key */
	size_t partly = 0;
	int err = 0;

	vec_for_each(process, &recording->processes) {
		uint64_t watched;

		if (table_find(&told, &process->service))
			continue;
		if (!table_get(&told, &process->service))
			err = -ENOMEM;
		watched = recording_covered_time(recording, process->service, 0);
		if (share_of(watched, all) >= MOSTLY_WATCHED || ++partly > MAX_ROWS)
			continue;
		start_row(report, rows);
		fprintf(report->out, "  %s, for all but %s\n", safe_words(process->service).text,
			duration_text(watched).text);
	}
	if (partly > MAX_ROWS)
		fprintf(report->out, "  and %s\n",
			plural_words(partly - MAX_ROWS, "more service").text);
	table_free(&told);
	return err;
}

int report_coverage(const struct report *report)
{
	size_t rows = 0;
	span_list gaps;
	int err = summarize_gaps(report->recording, &gaps);

	for (size_t i = 0; !err && i < MIN(gaps.count, MAX_ROWS); i++) {
		start_row(report, &rows);
		fprintf(report->out, "  any process, from %s for %s\n",
			timestamp_text(gaps.items[i].start).text,
			duration_text(span_length(gaps.items[i])).text);
	}
	if (!err && gaps.count > MAX_ROWS)
		fprintf(report->out, "  and %s, which -o FILE.json lists\n",
			plural_words(gaps.count - MAX_ROWS, "later gap").text);
	vec_free(&gaps);
	if (err || !report->has_several_services || !report->recording->coverage.watches.count)
		return err;
	return write_services(report, &rows);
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
			safe_words(series_label(&name, LABEL_REASON)).text);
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
	uint64_t watched = recording_covered_time(recording, NULL, 0);

	if (!metrics_has(&recording->metrics, overhead))
		return;
	fprintf(out, "nodeprof's own cost: %s of CPU time", duration_text(cost).text);
	if (used > cost)
		fprintf(out, ", %.2f%% of the %s that the target%s used",
			100 * share_of(cost, used), duration_text(used).text,
			recording->processes.count > 1 ? "s" : "");
	else if (watched)
		fprintf(out, ", %.2f%% of one CPU", 100 * share_of(cost, watched));
	fputs(".\n", out);
}
