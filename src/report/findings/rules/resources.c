/* What a process is short of: time outside the collector, a CPU, descriptors, or a reader. */
#include <string.h>

#include "base/text.h"
#include "report/findings/rules/rules.h"
#include "report/words.h"

#define GC_SHARE 0.1
#define CRITICAL_GC_SHARE 0.25
#define CRITICAL_THROTTLED_SHARE 0.5
#define CPU_WAIT_SHARE 0.3
#define DESCRIPTOR_SHARE 0.8
#define CRITICAL_DESCRIPTOR_SHARE 0.95
#define FULL_OUTPUT_SHARE 0.25
#define LONG_FULL_OUTPUT (60 * SECOND)
#define POOL_WAIT_P99 (10 * MILLISECOND)

/* Of a counter of seconds: a warning, with its share of the time that its process was watched. */
static struct finding time_finding(const struct inquiry *inquiry, const struct series *series,
				   enum rule rule)
{
	struct finding finding = { rule, SEVERITY_WARNING,
				   .subject = subject_of_series(inquiry, series),
				   .total_ns = to_uint64(series->value * SECOND + 0.5) };

	finding.period_ns = watched_time(inquiry, &finding.subject);
	if (finding.period_ns >= SHORTEST_JUDGED)
		finding.weight = finding.share =
			MIN(share_of(finding.total_ns, finding.period_ns), 1);
	return finding;
}

static void judge_gc(const struct inquiry *inquiry, struct finding finding)
{
	if (finding.share < GC_SHARE)
		return;
	if (finding.share >= CRITICAL_GC_SHARE)
		finding.severity = SEVERITY_CRITICAL;
	finding.profile = recording_find_profile(inquiry->recording, "alloc") >= 0 ? "alloc" : NULL;
	findings_add(inquiry->findings, &finding);
}

/* History of version 1 has pauses by service alone, so the worst thread is at least their mean. */
static void judge_gc_by_service(const struct inquiry *inquiry)
{
	struct latencies pauses;

	inquiry->findings->out_of_memory |=
		summarize_latencies(inquiry->metrics, METRIC_GC_DURATION, BY_SERVICE, &pauses) != 0;
	vec_for_each(row, &pauses.rows) {
		struct finding finding = { RULE_GC, SEVERITY_WARNING,
					   .subject.service = row->name.service,
					   .total_ns = row->sum_ns };

		for_each_series_of(METRIC_LOOP_UTILIZATION, series, inquiry->metrics) {
			struct subject loop = subject_of_series(inquiry, series);

			if (loop.service == row->name.service)
				finding.period_ns += watched_time(inquiry, &loop);
		}
		finding.weight = finding.share = MIN(share_of(row->sum_ns, finding.period_ns), 1);
		judge_gc(inquiry, finding);
	}
	vec_free(&pauses.rows);
}

static void judge_throttling(const struct inquiry *inquiry, const struct series *series)
{
	struct subject subject = subject_of_series(inquiry, series);
	struct finding finding = {
		RULE_CPU_THROTTLED,
		.subject = subject,
		.count = to_uint64(series->value),
		.out_of = to_uint64(process_value(inquiry, METRIC_CPU_PERIODS, &subject)),
		.total_ns =
			to_uint64(process_value(inquiry, METRIC_CPU_WAIT, &subject) * SECOND + 0.5),
		.period_ns = watched_time(inquiry, &subject),
		.quota_cores = throttling_quota(inquiry, &subject),
	};

	finding.share = MIN(share_of(finding.count, finding.out_of), 1);
	/* It comes before the stalls that it causes. */
	finding.weight = 2 + finding.share;
	finding.severity =
		finding.share >= CRITICAL_THROTTLED_SHARE ? SEVERITY_CRITICAL : SEVERITY_WARNING;
	if (finding.quota_cores > 0)
		findings_add(inquiry->findings, &finding);
}

static void judge_cpu_wait(const struct inquiry *inquiry, const struct series *series)
{
	struct finding finding = time_finding(inquiry, series, RULE_BUSY_HOST);

	if (finding.share >= CPU_WAIT_SHARE &&
	    !process_value(inquiry, METRIC_CPU_THROTTLED_PERIODS, &finding.subject))
		findings_add(inquiry->findings, &finding);
}

static void judge_descriptors(const struct inquiry *inquiry, const struct series *series)
{
	const struct trend *open = trend_of(&inquiry->trends, series);
	struct finding finding = {
		RULE_DESCRIPTORS,
		.subject = subject_of_series(inquiry, series),
		.count = to_uint64(open->peak),
		.earlier = to_uint64(open->first),
		.latest = to_uint64(open->last),
		.period_ns = open->last_time - open->first_time,
	};

	finding.out_of =
		to_uint64(process_value(inquiry, METRIC_PROCESS_MAX_FDS, &finding.subject));
	finding.weight = finding.share = share_of(finding.count, finding.out_of);
	finding.severity =
		finding.share >= CRITICAL_DESCRIPTOR_SHARE ? SEVERITY_CRITICAL : SEVERITY_WARNING;
	if (finding.share >= DESCRIPTOR_SHARE)
		findings_add(inquiry->findings, &finding);
}

static void judge_output(const struct inquiry *inquiry, const struct series *series)
{
	struct finding finding = time_finding(inquiry, series, RULE_OUTPUT_BACKLOG);
	struct series_name name = metrics_name(inquiry->metrics, series);

	finding.stream = series_label(&name, LABEL_STREAM);
	if (finding.share >= FULL_OUTPUT_SHARE || finding.total_ns >= LONG_FULL_OUTPUT)
		findings_add(inquiry->findings, &finding);
}

static struct latency pool_latency(const struct metrics *metrics, const char *service,
				   const char *phase)
{
	struct histogram sum = { 0 };

	for_each_series_of(METRIC_EVENT_DURATION, series, metrics) {
		struct series_name name = metrics_name(metrics, series);

		if (name.service == service &&
		    strcmp(series_label(&name, LABEL_EVENT), "pool") == 0 &&
		    text_ends_with(series_label(&name, LABEL_NAME), phase))
			histogram_merge(&sum, series->histogram);
	}
	return latency_of(&sum);
}

static void judge_pool(const struct inquiry *inquiry, const char *service)
{
	struct latency wait = pool_latency(inquiry->metrics, service, "wait");
	struct latency run = pool_latency(inquiry->metrics, service, "run");

	if (wait.p99_ns >= POOL_WAIT_P99 && wait.sum_ns >= run.sum_ns / 2)
		findings_add(inquiry->findings,
			     &(struct finding){ RULE_POOL_STARVED,
						SEVERITY_WARNING,
						share_of(wait.sum_ns, wait.sum_ns + run.sum_ns),
						{ service },
						.count = wait.count,
						.total_ns = wait.sum_ns,
						.p50_ns = wait.p50_ns,
						.p99_ns = wait.p99_ns,
						.ran_ns = run.sum_ns });
}

static void judge_pools(const struct inquiry *inquiry)
{
	struct latencies calls;

	inquiry->findings->out_of_memory |=
		summarize_latencies(inquiry->metrics, METRIC_EVENT_DURATION, BY_SERVICE, &calls) !=
		0;
	vec_for_each(row, &calls.rows)
		judge_pool(inquiry, row->name.service);
	vec_free(&calls.rows);
}

void judge_resources(const struct inquiry *inquiry)
{
	table_for_each(const struct series, series, &inquiry->metrics->series) {
		if (series->key.metric == METRIC_PROCESS_OPEN_FDS)
			judge_descriptors(inquiry, series);
		if (series->value <= 0)
			continue;
		if (series->key.metric == METRIC_GC_TIME)
			judge_gc(inquiry, time_finding(inquiry, series, RULE_GC));
		else if (series->key.metric == METRIC_CPU_THROTTLED_PERIODS)
			judge_throttling(inquiry, series);
		else if (series->key.metric == METRIC_CPU_WAIT)
			judge_cpu_wait(inquiry, series);
		else if (series->key.metric == METRIC_OUTPUT_FULL)
			judge_output(inquiry, series);
	}
	if (!metrics_has(inquiry->metrics, SERIES(METRIC_GC_TIME, NULL)))
		judge_gc_by_service(inquiry);
	judge_pools(inquiry);
}
