#include "unit/unit.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/macros.h"
#include "model/metrics.h"

static void every_classic_bound_is_a_bucket_bound(void **state)
{
	(void)state;
	array_for_each(metric, metric_catalog)
		for (const uint64_t *us = metric->classic_bounds_us; us && *us; us++)
			assert_int_equal(histogram_bounds()[histogram_bucket(*us * MICROSECOND)],
					 *us * MICROSECOND);
}

#define SERVED(service, route, status)                                                             \
	SERIES(METRIC_HTTP_SERVER_DURATION, service, "GET", route, status, "http")

static void serve(struct metrics *metrics, const char *service, const char *route,
		  const char *status)
{
	struct observations one = one_observation(MILLISECOND);

	assert_int_equal(metrics_observe(metrics, SERVED(service, route, status), &one), 0);
}

static uint64_t served(const struct metrics *metrics, const char *service, const char *route,
		       const char *status)
{
	struct histogram sum;

	metrics_sum_histograms(
		metrics, SERIES(METRIC_HTTP_SERVER_DURATION, service, NULL, route, status), &sum);
	return sum.count;
}

static void serve_routes(struct metrics *metrics, const char *service, int count)
{
	char route[16];

	for (int i = 0; i < count; i++) {
		snprintf(route, sizeof(route), "/%d", i);
		serve(metrics, service, route, "200");
	}
}

static void past_its_limit_a_service_keeps_its_statuses_and_takes_from_no_other(void **state)
{
	struct metrics metrics;

	(void)state;
	metrics_init(&metrics);
	serve_routes(&metrics, "wide", MAX_SERIES + 500);
	serve(&metrics, "wide", "/pay", "500");
	serve(&metrics, "shop", "/pay", "500");
	assert_int_equal(served(&metrics, "wide", NULL, NULL), MAX_SERIES + 501);
	assert_int_equal(served(&metrics, "wide", OVERFLOW_LABEL, "200"), 500);
	assert_int_equal(served(&metrics, "wide", OVERFLOW_LABEL, "500"), 1);
	assert_int_equal(served(&metrics, "shop", "/pay", "500"), 1);
	assert_int_equal(metrics_sum(&metrics, SERIES(METRIC_DROPPED, NULL, "series_limit")), 501);
	metrics_free(&metrics);
}

static void every_limit_holds_and_a_late_service_still_has_room(void **state)
{
	const struct series_limits limits = {
		.detailed = 10, .coarse = 3, .guaranteed = 2, .pool = 12
	};
	struct metrics metrics;
	char status[16];

	(void)state;
	metrics_init_within(&metrics, &limits);
	serve_routes(&metrics, "first", 20);
	serve_routes(&metrics, "second", 20);
	serve_routes(&metrics, "late", 20);
	assert_int_equal(served(&metrics, "first", OVERFLOW_LABEL, NULL), 20 - 10);
	assert_int_equal(served(&metrics, "second", OVERFLOW_LABEL, NULL), 20 - 2 - 4);
	assert_int_equal(served(&metrics, "late", OVERFLOW_LABEL, NULL), 20 - 2);
	for (int i = 0; i < 10; i++) {
		snprintf(status, sizeof(status), "%d", 500 + i);
		serve(&metrics, "late", "/pay", status);
	}
	assert_int_equal(served(&metrics, "late", NULL, OVERFLOW_LABEL), 10 - 2);
	metrics.is_unlimited = true;
	serve(&metrics, "late", "/pay", "599");
	assert_int_equal(served(&metrics, "late", "/pay", "599"), 1);
	metrics_free(&metrics);
}

static void run_process(struct metrics *metrics, const char *service, int number,
			double cpu_seconds, bool has_ended)
{
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", number);
	metrics_set(metrics, SERIES(METRIC_PROCESS_CPU, service, pid), cpu_seconds);
	metrics_set(metrics, SERIES(METRIC_PROCESS_OPEN_FDS, service, pid), 20);
	metrics_add(metrics, SERIES(METRIC_GC_TIME, service, pid, "main"), 1);
	metrics_add(metrics, SERIES(METRIC_SAMPLES, service), 1);
	metrics_set(metrics, SERIES(METRIC_TARGET_UP, service, pid), !has_ended);
}

static void a_week_of_a_job_takes_no_room_and_bounded_memory(void **state)
{
	const int runs = 7 * 24 * 60;
	struct metrics metrics;

	(void)state;
	metrics_init(&metrics);
	run_process(&metrics, "shop", 1, 5000, true);
	run_process(&metrics, "shop", 2, 0, false);
	for (int i = 0; i < runs; i++)
		run_process(&metrics, "shop", 100 + i, 0.1, true);
	serve(&metrics, "shop", "/pay", "500");
	assert_int_equal(served(&metrics, "shop", "/pay", "500"), 1);
	assert_int_equal(metrics_sum(&metrics, SERIES(METRIC_SAMPLES, "shop")), runs + 2);
	assert_in_range(metrics.process_count, ENDED_PROCESSES_KEPT, 2 * ENDED_PROCESSES_KEPT + 1);
	assert_int_equal(metrics.series.count, 4 * metrics.process_count + 3);
	assert_int_equal(metrics_sum(&metrics, SERIES(METRIC_DROPPED, NULL, "ended_process_limit")),
			 runs + 2 - metrics.process_count);
	assert_true(metrics_has(&metrics, SERIES(METRIC_PROCESS_OPEN_FDS, "shop", "1")));
	assert_true(metrics_has(&metrics, SERIES(METRIC_PROCESS_OPEN_FDS, "shop", "2")));
	metrics_free(&metrics);
}

static void a_fold_reaches_what_it_is_merged_into(void **state)
{
	const struct route_fold folds[] = { { "/tags/red", "/tags/:id" },
					    { "/tags/:id", "/:id/:id" } };
	struct metrics earlier, later;

	(void)state;
	metrics_init(&earlier);
	metrics_init(&later);
	serve(&earlier, "shop", "/tags/red", "200");
	serve(&earlier, "blog", "/tags/red", "200");
	serve(&later, "shop", "/tags/red", "200");
	assert_int_equal(metrics_fold_routes(&later, "shop", folds, ARRAY_SIZE(folds)), 0);
	assert_int_equal(metrics_merge(&earlier, &later), 0);
	assert_int_equal(served(&earlier, "shop", "/:id/:id", "200"), 2);
	assert_int_equal(served(&earlier, "blog", "/tags/red", "200"), 1);
	assert_int_equal(earlier.series.count, 2);
	assert_int_equal(strings_find(&earlier.strings, "/tags/:id"), STRING_FAILED);
	metrics_free(&earlier);
	metrics_free(&later);
}

static void a_long_timeline_gets_coarser_and_keeps_its_total(void **state)
{
	const int seconds = 3 * ROOMY_TIMELINE_POINTS;
	struct metrics metrics;
	double total = 0;

	(void)state;
	metrics_init(&metrics);
	metrics.timeline.step = SECOND;
	for (int i = 0; i < seconds; i++, metrics.now += SECOND)
		metrics_add(&metrics, SERIES(METRIC_SAMPLES, "shop"), 99);
	table_for_each(const struct point, point, &metrics.timeline.points)
		total += point->value;
	assert_int_equal(metrics.timeline.step, 5 * SECOND);
	assert_int_equal(total, 99 * seconds);
	metrics_free(&metrics);
}

static void merging_sums_counters_and_replaces_readings(void **state)
{
	struct metrics earlier, later;

	(void)state;
	metrics_init(&earlier);
	metrics_init(&later);
	metrics_add(&earlier, SERIES(METRIC_SAMPLES, "shop"), 5);
	metrics_set(&earlier, SERIES(METRIC_PROCESS_CPU, "shop", "7"), 5);
	metrics_set(&later, SERIES(METRIC_PROCESS_CPU, "shop", "7"), 6);
	metrics_add(&later, SERIES(METRIC_SAMPLES, "shop"), 6);
	assert_int_equal(metrics_merge(&earlier, &later), 0);
	assert_int_equal(metrics_sum(&earlier, SERIES(METRIC_SAMPLES, "shop")), 11);
	assert_int_equal(metrics_sum(&earlier, SERIES(METRIC_PROCESS_CPU, "shop")), 6);
	metrics_free(&earlier);
	metrics_free(&later);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_classic_bound_is_a_bucket_bound),
		cmocka_unit_test(
			past_its_limit_a_service_keeps_its_statuses_and_takes_from_no_other),
		cmocka_unit_test(every_limit_holds_and_a_late_service_still_has_room),
		cmocka_unit_test(a_week_of_a_job_takes_no_room_and_bounded_memory),
		cmocka_unit_test(a_fold_reaches_what_it_is_merged_into),
		cmocka_unit_test(a_long_timeline_gets_coarser_and_keeps_its_total),
		cmocka_unit_test(merging_sums_counters_and_replaces_readings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
