#include "report/summary.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"

/* What a reading of METRIC_LOOP_UTILIZATION looks back over. */
#define UTILIZATION_WINDOW (10 * SECOND)

struct latency_part {
	uint32_t labels[METRIC_MAX_LABELS];
	const struct histogram *histogram;
};

static int compare_labels(const void *left, const void *right)
{
	const struct latency_part *a = left, *b = right;

	return memcmp(a->labels, b->labels, sizeof(a->labels));
}

static int compare_latencies(const void *left, const void *right)
{
	const struct latency *a = left, *b = right;

	return COMPARE(b->sum_ns, a->sum_ns);
}

struct latency latency_of(const struct histogram *histogram)
{
	return (struct latency){ .count = histogram->count,
				 .sum_ns = histogram->sum_ns,
				 .p50_ns = histogram_quantile(histogram, 0.5),
				 .p99_ns = histogram_quantile(histogram, 0.99),
				 .max_ns = histogram->max_ns };
}

struct latency total_latency(const struct metrics *metrics, const struct series_name *filter)
{
	struct histogram sum;

	metrics_sum_histograms(metrics, filter, &sum);
	return latency_of(&sum);
}

int summarize_latencies(const struct metrics *metrics, enum metric_id metric, unsigned by,
			struct latencies *latencies)
{
	VEC(struct latency_part) parts = { 0 };
	struct histogram sum = { 0 };
	bool ok = true;

	*latencies = (struct latencies){ 0 };
	table_for_each(const struct series, series, &metrics->series) {
		struct latency_part part = { .histogram = series->histogram };

		if (series->key.metric != metric || !part.histogram || !part.histogram->count)
			continue;
		for (size_t i = 0; i < METRIC_MAX_LABELS; i++)
			part.labels[i] = by & (1U << i) ? series->key.labels[i] : 0;
		ok = ok && vec_push(&parts, part);
	}
	vec_sort(&parts, compare_labels);
	vec_for_each(part, &parts) {
		histogram_merge(&sum, part->histogram);
		if (part + 1 < parts.items + parts.count && compare_labels(part, part + 1) == 0)
			continue;

		struct latency row = latency_of(&sum);

		for (size_t i = 0; i < METRIC_MAX_LABELS; i++)
			row.labels[i] = strings_text(&metrics->strings, part->labels[i]);
		ok = ok && vec_push(&latencies->rows, row);
		sum = (struct histogram){ 0 };
	}
	vec_free(&parts);
	vec_sort(&latencies->rows, compare_latencies);
	return ok ? 0 : -ENOMEM;
}

static int compare_starts(const void *left, const void *right)
{
	const struct event *const *a = left, *const *b = right;

	return COMPARE((*a)->time, (*b)->time);
}

static bool supersedes(const struct event *report, const struct event *earlier)
{
	if (report->stall->ongoing != earlier->stall->ongoing)
		return earlier->stall->ongoing;
	return report->duration_ns >= earlier->duration_ns;
}

int summarize_stalls(const struct recording *recording, struct stalls *stalls)
{
	struct last_report {
		struct {
			uint32_t pid, tid;
			uint64_t id;
		} key;
		const struct event *event;
	};
	struct table reports = TABLE_OF(struct last_report, key);
	bool ok = true;

	*stalls = (struct stalls){ 0 };
	vec_for_each(event, &recording->events) {
		if (!event->stall || !ok)
			continue;

		struct last_report wanted = { { event->pid, event->tid, event->stall->id } };
		struct last_report *last = table_get(&reports, &wanted.key);

		ok = last != NULL;
		if (last && (!last->event || supersedes(event, last->event)))
			last->event = event;
	}
	table_for_each(const struct last_report, last, &reports)
		ok = ok && vec_push(&stalls->events, last->event);
	table_free(&reports);
	vec_sort(&stalls->events, compare_starts);
	return ok ? 0 : -ENOMEM;
}

uint64_t recording_duration(const struct recording *recording)
{
	return recording->end > recording->start ? recording->end - recording->start : 0;
}

uint64_t targets_cpu_time(const struct recording *recording)
{
	const struct series_name *used = SERIES(METRIC_TARGET_CPU, NULL);
	int cpu = recording_find_profile(recording, "cpu");

	if (metrics_has(&recording->metrics, used) || cpu < 0)
		return to_uint64(metrics_sum(&recording->metrics, used) * SECOND);
	return recording_total_weight(recording, cpu) * recording->profiles.items[cpu].period_ns;
}

double share_of_time_in_gc(const struct recording *recording)
{
	const struct series_name *pauses = SERIES(METRIC_GC_DURATION, NULL);
	uint64_t duration = recording_duration(recording);

	if (!duration || !metrics_has(&recording->metrics, pauses))
		return -1;
	return (double)total_latency(&recording->metrics, pauses).sum_ns / (double)duration /
	       (double)MAX(recording->processes.count, 1);
}

/*
 * Each reading covers the window before it, so their plain mean would count the first seconds many
 * times and the last once. This takes one reading for each window, back from the last.
 */
double loop_utilization(const struct metrics *metrics, const struct series *series)
{
	uint32_t index = table_index(&metrics->series, series);
	uint64_t step = metrics->timeline.step, first = UINT64_MAX, last = 0, stride;
	double busy = 0, covered = 0;

	if (!step)
		return series->value;
	stride = MAX(UTILIZATION_WINDOW / step, 1) * step;
	table_for_each(const struct point, point, &metrics->timeline.points) {
		if (point->key.series == index) {
			first = MIN(first, point->key.time);
			last = MAX(last, point->key.time);
		}
	}
	table_for_each(const struct point, point, &metrics->timeline.points) {
		if (point->key.series == index && (last - point->key.time) % stride == 0) {
			double span = to_seconds(MIN(point->key.time - first + step, stride));

			busy += span * point->value;
			covered += span;
		}
	}
	return covered > 0 ? busy / covered : series->value;
}
