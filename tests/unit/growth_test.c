/* What counts as a leak, when a census is due, and what is named, on made-up figures. */
#include "unit/unit.h"

#include <math.h>

#include "base/clock.h"
#include "base/macros.h"
#include "events/memory/thresholds.h"
#include "model/census_digest.h"
#include "report/findings/rules/growth.h"

#define SECONDS 600
#define MB 1e6

/* Megabytes that are alive at that second. */
typedef double shape(double second);

static double leak(double t)
{
	return 50 + t / 2;
}
static double late_leak(double t)
{
	return 50 + fmax(t - 400, 0);
}
static double noisy_leak(double t)
{
	return leak(t) + 10 * sin(t);
}
static double flat(double t)
{
	return 200 + 30 * sin(t);
}
static double warming(double t)
{
	return 300 - 250 * exp(-t / 100);
}
static double cache(double t)
{
	return 50 + fmin(t, 400);
}
static double one_load(double t)
{
	return t < 300 ? 50 : 400;
}
static double late_load(double t)
{
	return t < 590 ? 50 : 400;
}
static double batches(double t)
{
	return 50 + fmod(t + 20, 70);
}
static double trickle(double t)
{
	return 50 + t / 100;
}

/* Megabytes a second, with a major collection each `interval` seconds until `last`. */
static double rate_of(shape *alive_at, int interval, int last)
{
	struct reading alive[SECONDS], size[SECONDS];
	struct growth_evidence evidence = { { alive }, { size, SECONDS }, .end = SECONDS * SECOND };
	struct growth growth;

	for (int t = 0; t < SECONDS; t++) {
		size[t] = (struct reading){ (t + 1) * SECOND, (alive_at(t) + t % 3 * 5) * MB };
		if (t && t % interval == 0 && t <= last)
			alive[evidence.alive.count++] =
				(struct reading){ size[t].time, alive_at(t) * MB };
	}
	return growth_find(&evidence, &growth) > 0 ? growth.rate / MB : 0;
}

static void a_leak_has_its_rate(void **state)
{
	(void)state;
	assert_float_equal(rate_of(leak, 10, SECONDS), 0.5, 0.01);
	assert_float_equal(rate_of(leak, 150, 300), 0.5, 0.01);
	assert_float_equal(rate_of(noisy_leak, 7, SECONDS), 0.5, 0.05);
	assert_float_equal(rate_of(late_leak, 10, SECONDS), 1, 0.01);
	/* One collection shows no trend. */
	assert_true(rate_of(leak, 500, SECONDS) == 0);
}

static void other_growth_is_no_leak(void **state)
{
	static shape *const shapes[] = { flat, warming, cache, one_load, late_load, trickle };
	static const int intervals[] = { 5, 17, 60, 110, 190 };
	int leaks = 0;

	(void)state;
	array_for_each(each, shapes)
		array_for_each(interval, intervals)
			if (rate_of(*each, *interval, SECONDS)) {
				print_error("shape %td leaks, every %d s\n", each - shapes,
					    *interval);
				leaks++;
			}
	assert_int_equal(leaks, 0);
	/* It fills without garbage, so that no collection follows. */
	assert_true(rate_of(cache, 50, 400) == 0);
	array_for_each(interval, intervals)
		assert_true(rate_of(batches, *interval, SECONDS) == 0);
}

static void a_leak_gets_censuses_all_the_way_to_its_limit(void **state)
{
	struct thresholds thresholds = {};
	uint64_t limit = 2000 * MIB, last = 0, count = 0;

	(void)state;
	for (uint64_t size = 10 * MIB; size < limit; size += MIB) {
		thresholds_note_size(&thresholds, size);
		if (!thresholds_are_passed(&thresholds, limit, size * SECOND))
			continue;
		assert_true(size - last <= limit / 10 + MIB || size <= limit / 2 + MIB);
		thresholds_note_census(&thresholds, size, size * SECOND);
		last = size;
		count++;
	}
	assert_true(last > limit / 10 * 9 - MIB);
	assert_in_range(count, 10, 20);
}

static void garbage_gets_one_census(void **state)
{
	struct thresholds thresholds = {};
	uint64_t alive = 40 * MIB, count = 0;

	(void)state;
	for (uint64_t second = 0; second < 100000; second++) {
		if (second % 200 == 0 && second)
			thresholds_note_alive(&thresholds, alive);
		thresholds_note_size(&thresholds, alive + second % 200 * MIB);
		if (!thresholds_are_passed(&thresholds, 2000 * MIB, second * SECOND))
			continue;
		thresholds_note_census(&thresholds, alive, second * SECOND);
		count++;
	}
	assert_int_equal(count, 1);
}

static void the_variable_that_grew_is_named_by_its_own_class(void **state)
{
	static const struct census_digest before = {
		.row_count = 3,
		.rows = { { "Product", "catalog", 0, 1000, 9000000 },
			  { "(array)", "Session.cart, cache", 14, 100, 100000 },
			  { "Session", "cache", 0, 100, 4000 } },
	}, now = {
		.row_count = 3,
		.rows = { { "Product", "catalog", 0, 1000, 9000000 },
			  { "(array)", "Session.cart, cache", 14, 300, 300000 },
			  { "Session", "cache", 0, 300, 12000 } },
	};
	struct suspect suspects[MAX_DIGEST_ROWS];

	(void)state;
	assert_int_equal(census_digest_suspects(&now, &before, suspects), 2);
	assert_string_equal(suspects->row->class_name, "Session");
	assert_int_equal(suspects->count_growth, 200);
	census_digest_suspects(&now, NULL, suspects);
	assert_string_equal(suspects->row->class_name, "Product");
	assert_false(suspects->has_growth);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_leak_has_its_rate),
		cmocka_unit_test(other_growth_is_no_leak),
		cmocka_unit_test(a_leak_gets_censuses_all_the_way_to_its_limit),
		cmocka_unit_test(garbage_gets_one_census),
		cmocka_unit_test(the_variable_that_grew_is_named_by_its_own_class),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
