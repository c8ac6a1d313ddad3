#include "report/summary.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "model/db_marks.h"
#include "model/labels.h"

#define OWN_STALL (50 * MILLISECOND)
#define OWN_STALL_SHARE 0.1
#define SHORTEST_GAP (2 * SECOND)
/* A range that ends now ends in the segment that the service has yet to write. */
#define UNWRITTEN_TIME (15 * SECOND)

struct latency_part {
	struct series_key key;
	const struct histogram *histogram;
};

static int compare_labels(const void *left, const void *right)
{
	const struct latency_part *a = left, *b = right;

	return memcmp(&a->key, &b->key, sizeof(a->key));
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

int summarize_latencies(const struct metrics *metrics, enum metric_id metric, const char *const *by,
			struct latencies *latencies)
{
	VEC(struct latency_part) parts = { 0 };
	struct histogram sum = { 0 };
	bool ok = true;

	*latencies = (struct latencies){ 0 };
	table_for_each(const struct series, series, &metrics->series) {
		struct latency_part part = { { metric, series->key.service }, series->histogram };

		if (series->key.metric != metric || !part.histogram || !part.histogram->count)
			continue;
		for (const char *const *label = by; *label; label++) {
			int index = metric_label_index(metric, *label);

			part.key.labels[index] = series->key.labels[index];
		}
		ok = ok && vec_push(&parts, part);
	}
	vec_sort(&parts, compare_labels);
	vec_for_each(part, &parts) {
		histogram_merge(&sum, part->histogram);
		if (part + 1 < parts.items + parts.count && compare_labels(part, part + 1) == 0)
			continue;

		struct latency row = latency_of(&sum);

		row.name = metrics_name(metrics, &(struct series){ part->key });
		ok = ok && vec_push(&latencies->rows, row);
		sum = (struct histogram){ 0 };
	}
	vec_free(&parts);
	vec_sort(&latencies->rows, compare_latencies);
	return ok ? 0 : -ENOMEM;
}

/* The statuses that are to gRPC what a 5xx is to HTTP. The others are the caller's doing. */
static bool is_failed_rpc(const struct series_name *name)
{
	static const char *const failures[] = { "UNKNOWN", "INTERNAL", "UNAVAILABLE", "DATA_LOSS" };
	const char *status = series_label(name, LABEL_RPC_STATUS);

	array_for_each(failure, failures)
		if (strcmp(status, *failure) == 0)
			return true;
	/* A deadline is one way to end a long stream, and a server is asked for what it lacks. */
	return (strcmp(status, "DEADLINE_EXCEEDED") == 0 && !series_is_held(name)) ||
	       (strcmp(status, "UNIMPLEMENTED") == 0 && name->metric == METRIC_RPC_CLIENT_DURATION);
}

bool series_is_failure(const struct series_name *name)
{
	if (series_label(name, LABEL_RPC_STATUS))
		return is_failed_rpc(name);
	if (series_label(name, LABEL_DB_OPERATION))
		return db_call_has_failed(name);
	return *(series_label(name, LABEL_STATUS) ?: "") == '5';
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

uint64_t stall_part(const struct event *event, enum stall_cause cause)
{
	const struct field *main_part =
		event_field(event, stall_part_field(event->stall->cause), FIELD_DURATION);

	if (!main_part)
		return cause == event->stall->cause ? event->duration_ns : 0;
	return MAX(event_number(event, stall_part_field(cause), FIELD_DURATION), 0);
}

enum stall_cause stall_leading_cause(const struct event *event)
{
	enum stall_cause own = STALL_CPU;

	if (event->stall->cause != STALL_STARVED)
		return event->stall->cause;
	for (enum stall_cause cause = STALL_GC; cause <= STALL_BLOCKED; cause++)
		if (stall_part(event, cause) > stall_part(event, own))
			own = cause;
	return (double)stall_part(event, own) >=
			       MAX(OWN_STALL, OWN_STALL_SHARE * (double)event->duration_ns)
		       ? own
		       : STALL_STARVED;
}

bool stall_is_caused_by_code(const struct event *event)
{
	enum stall_cause cause = stall_leading_cause(event);

	return cause == STALL_CPU || cause == STALL_BLOCKED;
}

int summarize_gaps(const struct recording *recording, span_list *gaps)
{
	int err = recording_gaps(recording, NULL, 0, SHORTEST_GAP, gaps);
	const struct span *last = gaps->count ? &gaps->items[gaps->count - 1] : NULL;

	if (last && last->end == recording->coverage.asked.end && last->start == recording->end &&
	    span_length(*last) < UNWRITTEN_TIME)
		gaps->count--;
	return err;
}

bool has_several_services(const struct recording *recording)
{
	vec_for_each(process, &recording->processes)
		if (strcmp(process->service, recording->processes.items[0].service) != 0)
			return true;
	return false;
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
	const struct metrics *metrics = &recording->metrics;
	const struct series_name *pauses = SERIES(METRIC_GC_DURATION, NULL);
	double worst =
		metrics_has(metrics, pauses) && !total_latency(metrics, pauses).count ? 0 : -1;

	for_each_series_of(METRIC_GC_TIME, series, metrics) {
		struct series_name name = metrics_name(metrics, series);
		uint64_t watched = recording_covered_time(recording, NULL, series_pid(&name));

		if (watched)
			worst = MAX(worst, MIN(series->value / to_seconds(watched), 1));
	}
	return worst;
}
