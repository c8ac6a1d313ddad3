#include "unit/unit.h"

#include <stdio.h>

#include "base/clock.h"
#include "model/metrics.h"

static void every_classic_bound_is_a_bucket_bound(void **state)
{
	(void)state;
	array_for_each(metric, metric_catalog)
		for (const uint64_t *us = metric->classic_bounds_us; us && *us; us++)
			assert_int_equal(histogram_bounds()[histogram_bucket(*us * MICROSECOND)],
					 *us * MICROSECOND);
}

static void series_past_the_limit_are_summed_and_counted(void **state)
{
	struct metrics metrics;
	char label[16];

	(void)state;
	metrics_init(&metrics);
	for (int i = 0; i < MAX_SERIES + 500; i++) {
		snprintf(label, sizeof(label), "%d", i);
		assert_int_equal(metrics_add(&metrics, SERIES(METRIC_NET_BYTES, "shop", label), 1),
				 0);
	}
	assert_int_equal(metrics.series.count, MAX_SERIES + 2);
	assert_int_equal(metrics_sum(&metrics, SERIES(METRIC_NET_BYTES, NULL)), MAX_SERIES + 500);
	assert_int_equal(metrics_sum(&metrics, SERIES(METRIC_NET_BYTES, NULL, OVERFLOW_LABEL)),
			 500);
	assert_int_equal(metrics_sum(&metrics, SERIES(METRIC_DROPPED, "shop", "series_limit")),
			 500);
	metrics_free(&metrics);
}

static void a_long_timeline_gets_coarser_and_keeps_its_total(void **state)
{
	const int seconds = 3 * MAX_TIMELINE_POINTS;
	struct metrics metrics;
	double total = 0;

	(void)state;
	metrics_init(&metrics);
	metrics.timeline.step = SECOND;
	for (int i = 0; i < seconds; i++, metrics.now += SECOND)
		metrics_add(&metrics, SERIES(METRIC_SAMPLES, "shop"), 99);
	table_for_each(const struct point, point, &metrics.timeline.points)
		total += point->value;
	assert_int_equal(metrics.timeline.step, 4 * SECOND);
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
		cmocka_unit_test(series_past_the_limit_are_summed_and_counted),
		cmocka_unit_test(a_long_timeline_gets_coarser_and_keeps_its_total),
		cmocka_unit_test(merging_sums_counters_and_replaces_readings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
