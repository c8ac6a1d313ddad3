#include "events/await/route_watch.h"

#include <errno.h>

#include "base/clock.h"
#include "base/macros.h"
#include "model/db_marks.h"
#include "model/labels.h"

/* As the finding has it: a p99 of this much. */
#define SLOW_REQUEST (250 * MILLISECOND)
#define SLOW_SHARE 0.01
#define FAILING_SHARE 0.01
/* A route needs no window where queueing and its own CPU time take this much of it. */
#define EXPLAINED_SHARE 0.8
#define UNANSWERED_SHARE 0.05
#define LEAST_UNANSWERED 3
/* Of one kind of call, for each request of the whole service. */
#define MANY_CALLS 3

struct totals {
	uint64_t count, slow_count;
	double seconds;
};

struct watched_series {
	struct series_key key;
	struct totals last, added;
};

void route_watch_init(struct route_watch *watch)
{
	watch->series = TABLE_OF(struct watched_series, key);
}

void route_watch_forget(struct route_watch *watch)
{
	table_free(&watch->series);
}

static void update_series(struct watched_series *watched, const struct series *series)
{
	const struct histogram *histogram = series->histogram;
	struct totals now = { .seconds = series->value }, *last = &watched->last;
	uint64_t slow = series->key.metric == METRIC_DB_DURATION ? SLOW_STATEMENT : SLOW_REQUEST;

	if (series->key.metric == METRIC_HTTP_UNANSWERED)
		now = (struct totals){ to_uint64(series->value) };
	if (histogram)
		now = (struct totals){ histogram->count, last->slow_count,
				       to_seconds(histogram->sum_ns) };
	if (histogram && histogram->max_ns > slow && now.count != last->count)
		now.slow_count = now.count - histogram_count_up_to(histogram, slow);
	watched->added = (struct totals){ now.count - MIN(last->count, now.count),
					  now.slow_count - MIN(last->slow_count, now.slow_count),
					  MAX(now.seconds - last->seconds, 0) };
	*last = now;
}

static struct totals added_to(const struct route_watch *watch, const struct metrics *metrics,
			      const struct series_name *name)
{
	const struct series *series = metrics_find(metrics, name);
	const struct watched_series *watched =
		series ? table_find(&watch->series, &series->key) : NULL;

	return watched ? watched->added : (struct totals){};
}

static bool is_unexplained(const struct route_watch *watch, const struct metrics *metrics,
			   const struct series_name *cpu, struct totals requests)
{
	struct series_name queue = *cpu;
	double queued;

	queue.metric = METRIC_ROUTE_QUEUE;
	queued = added_to(watch, metrics, &queue).seconds;
	return (double)requests.slow_count >= SLOW_SHARE * (double)requests.count &&
	       queued + added_to(watch, metrics, cpu).seconds < EXPLAINED_SHARE * requests.seconds;
}

static int judge_requests(const struct route_watch *watch, struct metrics *metrics,
			  const struct watched_series *watched, struct service_window *service)
{
	struct series_name name =
		metrics_name(metrics, table_find(&metrics->series, &watched->key));
	const char *method = series_label(&name, LABEL_METHOD);
	const char *route = series_label(&name, LABEL_ROUTE);

	/* A request that is held open on purpose is not slow. */
	if (series_is_held(&name))
		return 0;
	service->requests += watched->added.count;
	service->fewest_requests =
		MIN(service->fewest_requests ?: UINT64_MAX, watched->added.count);
	service->has_unexplained_route |= is_unexplained(
		watch, metrics, SERIES(METRIC_ROUTE_CPU, name.service, method, route),
		watched->added);
	if (!service->open_ns)
		return 0;
	return metrics_add(metrics, SERIES(METRIC_AWAIT_WATCHED, name.service, method, route),
			   watched->added.seconds * (double)service->open_ns /
				   (double)MAX(service->watched_ns, service->open_ns));
}

static bool fails_often(const struct route_watch *watch, const struct metrics *metrics,
			struct series_name name, uint64_t count)
{
	if (!db_call_has_failed(&name))
		return false;
	name.labels[metric_label_index(name.metric, LABEL_ERROR_TYPE)] = "";
	return (double)count >=
	       FAILING_SHARE * (double)(count + added_to(watch, metrics, &name).count);
}

static void judge_calls(const struct route_watch *watch, const struct metrics *metrics,
			const struct watched_series *watched, struct service_window *service)
{
	struct series_name name =
		metrics_name(metrics, table_find(&metrics->series, &watched->key));
	struct totals calls = watched->added;

	if (series_is_held(&name))
		return;
	service->most_calls = MAX(service->most_calls, calls.count);
	service->has_suspect_calls |= fails_often(watch, metrics, name, calls.count) ||
				      (double)calls.slow_count >= SLOW_SHARE * (double)calls.count;
}

static void judge_repeats(struct service_window *service)
{
	if (!service->requests || service->most_calls < REPEATED_CALLS)
		return;
	service->has_suspect_calls |= service->most_calls >= MANY_CALLS * service->requests;
	service->may_repeat_calls =
		service->most_calls >= REPEATED_CALLS * service->fewest_requests;
}

static bool is_same_label(const struct series_key *a, const struct series_key *b, const char *label)
{
	return a->labels[metric_label_index(a->metric, label)] ==
	       b->labels[metric_label_index(b->metric, label)];
}

static bool is_often_unanswered(const struct route_watch *watch, const struct metrics *metrics,
				const struct watched_series *unanswered)
{
	struct series_name name =
		metrics_name(metrics, table_find(&metrics->series, &unanswered->key));
	uint64_t count = unanswered->last.count, all = count;

	if (count < LEAST_UNANSWERED || series_is_held(&name))
		return false;
	table_for_each(const struct watched_series, other, &watch->series)
		if (other->key.metric == METRIC_HTTP_SERVER_DURATION &&
		    other->key.service == unanswered->key.service &&
		    is_same_label(&other->key, &unanswered->key, LABEL_ROUTE) &&
		    is_same_label(&other->key, &unanswered->key, LABEL_METHOD))
			all += other->last.count;
	return (double)count >= UNANSWERED_SHARE * (double)all;
}

int route_watch_update(struct route_watch *watch, struct metrics *metrics, struct table *services)
{
	int err = 0;

	table_for_each(struct watched_series, watched, &watch->series)
		watched->added = (struct totals){};
	table_for_each(const struct series, series, &metrics->series) {
		enum metric_id metric = series->key.metric;
		struct watched_series *watched;

		if (metric != METRIC_HTTP_SERVER_DURATION && metric != METRIC_ROUTE_QUEUE &&
		    metric != METRIC_ROUTE_CPU && metric != METRIC_HTTP_UNANSWERED &&
		    metric != METRIC_DB_DURATION)
			continue;
		watched = table_get(&watch->series, &series->key);
		if (!watched)
			return -ENOMEM;
		update_series(watched, series);
	}
	table_for_each(const struct watched_series, watched, &watch->series) {
		struct service_window *service = table_find(services, &watched->key.service);

		if (!watched->added.count || !service)
			continue;
		if (watched->key.metric == METRIC_HTTP_SERVER_DURATION)
			err = judge_requests(watch, metrics, watched, service) ?: err;
		else if (watched->key.metric == METRIC_HTTP_UNANSWERED)
			service->has_unanswered_route |=
				is_often_unanswered(watch, metrics, watched);
		else if (watched->key.metric == METRIC_DB_DURATION)
			judge_calls(watch, metrics, watched, service);
	}
	table_for_each(struct service_window, service, services)
		judge_repeats(service);
	return err;
}
