#include "events/memory/gauges.h"

/* So that any range of history of this length has every gauge. */
#define LONGEST_STANDING (60 * SECOND)

static void set(const struct heap *heap, struct tracee *tracee, enum metric_id metric, double value)
{
	tracee_set(tracee, SERIES(metric, tracee->service, tracee->pid_label, heap->thread), value);
}

static void set_if_known(const struct heap *heap, struct tracee *tracee, enum metric_id metric,
			 uint64_t bytes)
{
	if (bytes)
		set(heap, tracee, metric, (double)bytes);
}

static void set_sizes(const struct heap *heap, struct tracee *tracee)
{
	set_if_known(heap, tracee, METRIC_HEAP_USED, heap->usage.used);
	set_if_known(heap, tracee, METRIC_HEAP_OLD_USED, heap->usage.old_used);
	set_if_known(heap, tracee, METRIC_EXTERNAL_MEMORY, heap->usage.external);
	set_if_known(heap, tracee, METRIC_HEAP_LIVE, heap->live);
	set_if_known(heap, tracee, METRIC_EXTERNAL_LIVE, heap->live_external);
}

static void set_spaces(const struct heap *heap, struct tracee *tracee)
{
	for (size_t i = 0; i < heap->usage.space_count; i++) {
		const struct v8_space_usage *space = &heap->usage.spaces[i];
		struct series_name name = *SERIES(METRIC_SPACE_TOTAL, tracee->service,
						  tracee->pid_label, heap->thread, space->name);

		tracee_set(tracee, &name, (double)space->total);
		name.metric = METRIC_SPACE_USED;
		tracee_set(tracee, &name, (double)space->used);
		name.metric = METRIC_SPACE_AVAILABLE;
		tracee_set(tracee, &name, (double)space->available);
	}
}

void gauges_follow(struct heap *heap, struct tracee *tracee, uint64_t now)
{
	/* The `stall` event has set it just before, for each loop that it measures. */
	const struct series *blocked = metrics_find(
		&tracee->session->recording->metrics,
		SERIES(METRIC_LOOP_BLOCKED, tracee->service, tracee->pid_label, heap->thread));
	double lag;

	heap->has_lag = blocked && tracee->states[FAMILY_STALL];
	heap->blocked = blocked ? blocked->value : 0;
	lag = lag_advance(&heap->lag, now, heap->blocked);
	if (heap->has_lag && (lag || heap->had_lag))
		set(heap, tracee, METRIC_LAG, lag);
	heap->had_lag = lag;
	if (heap->has_news)
		set_sizes(heap, tracee);
	else
		set_if_known(heap, tracee, METRIC_HEAP_USED, heap->usage.used);
	heap->has_news = false;
}

static void set_lag(const struct heap *heap, struct tracee *tracee, uint64_t now)
{
	struct lag_statistics lag = lag_statistics_of(&heap->lag, now, heap->blocked);

	if (!heap->had_lag)
		set(heap, tracee, METRIC_LAG, 0);
	set(heap, tracee, METRIC_LAG_MIN, 0);
	set(heap, tracee, METRIC_LAG_MAX, lag.max);
	set(heap, tracee, METRIC_LAG_MEAN, lag.mean);
	set(heap, tracee, METRIC_LAG_STDDEV, lag.stddev);
	set(heap, tracee, METRIC_LAG_P50, lag.p50);
	set(heap, tracee, METRIC_LAG_P90, lag.p90);
	set(heap, tracee, METRIC_LAG_P99, lag.p99);
}

static void set_handles(struct heaps *heaps, struct tracee *tracee)
{
	struct uv_loop_counts sum = {};
	uint64_t total = 0;

	vec_for_each(heap, &heaps->list) {
		if (!(*heap)->has_loop)
			return;
		for (size_t type = 0; type < UV_HANDLE_TYPES; type++)
			sum.handles[type] += (*heap)->loop.handles[type];
		sum.requests += (*heap)->loop.requests;
	}
	for (size_t type = 0; type < UV_HANDLE_TYPES; type++) {
		/* Or a type whose last handle has closed would keep its count in history. */
		heaps->handle_types |= !!sum.handles[type] << type;
		if (!(heaps->handle_types >> type & 1) || uv_handle_is_shared(type))
			continue;
		tracee_set(tracee,
			   SERIES(METRIC_ACTIVE_HANDLES, tracee->service, tracee->pid_label,
				  uv_handle_name(type)),
			   (double)sum.handles[type]);
		total += sum.handles[type];
	}
	tracee_set(tracee, SERIES(METRIC_ACTIVE_HANDLES_TOTAL, tracee->service, tracee->pid_label),
		   (double)total);
	tracee_set(tracee, SERIES(METRIC_ACTIVE_REQUESTS, tracee->service, tracee->pid_label),
		   (double)sum.requests);
}

/* Even unchanged, some 45 gauges of each of a hundred processes are dear to merge and to store. */
static bool stands_still(const struct heaps *heaps, const struct tracee *tracee, uint64_t now)
{
	vec_for_each(each, &heaps->list) {
		const struct heap *heap = *each;

		if (heap->had_lag || heap->read_at > heaps->completed_at ||
		    heap->lag.forgot_at > heaps->completed_at)
			return false;
	}
	return tracee->cpu_ns == heaps->completed_cpu_ns &&
	       tracee->service == heaps->completed_service &&
	       now - heaps->completed_at < LONGEST_STANDING;
}

void gauges_complete(struct heaps *heaps, struct tracee *tracee, uint64_t now)
{
	if (tracee->session->options.keeps_readings && stands_still(heaps, tracee, now))
		return;
	heaps->completed_at = now;
	heaps->completed_cpu_ns = tracee->cpu_ns;
	heaps->completed_service = tracee->service;
	vec_for_each(each, &heaps->list) {
		const struct heap *heap = *each;

		set_sizes(heap, tracee);
		set_if_known(heap, tracee, METRIC_HEAP_TOTAL, heap->usage.total);
		set_if_known(heap, tracee, METRIC_HEAP_OLD_LIMIT, heap->usage.old_limit);
		set_spaces(heap, tracee);
		if (heap->has_lag)
			set_lag(heap, tracee, now);
	}
	if (heaps->limit_bytes)
		tracee_set(tracee, SERIES(METRIC_MEMORY_LIMIT, tracee->service, tracee->pid_label),
			   (double)heaps->limit_bytes);
	if (heaps_find(heaps, tracee->pid))
		set_handles(heaps, tracee);
}
