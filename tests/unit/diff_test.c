/* Which figures of two recordings count as changed. */
#include "unit/unit.h"

#include <math.h>
#include <string.h>

#include "report/diff/wording.h"
#include "unit/shop_recording.h"

#define ROUTE(route, status)                                                                       \
	SERIES(METRIC_HTTP_SERVER_DURATION, "shop", "GET", route, status, "http")

static bool all_differ_from_none(double all, double none)
{
	return shares_differ((struct frequency){ all, all }, (struct frequency){ 0, none });
}

static void few_counts_have_their_exact_chance(void **state)
{
	(void)state;
	assert_false(all_differ_from_none(4, 4)); /* 1 in 70 */
	assert_false(all_differ_from_none(5, 4)); /* 1 in 126 */
	assert_true(all_differ_from_none(5, 5));  /* 1 in 252 */
	/* Of 11 tosses, 10 or more are heads once in 171 times; and of 12, 11 once in 315. */
	assert_false(rates_differ((struct frequency){ 10, 1 }, (struct frequency){ 1, 1 }));
	assert_true(rates_differ((struct frequency){ 1, 1 }, (struct frequency){ 11, 1 }));
	assert_true(rates_differ((struct frequency){ 3, 60 }, (struct frequency){ 0, 60 }));
	assert_false(rates_differ((struct frequency){ 3, 60 }, (struct frequency){ 0, 10 }));
	assert_false(rates_differ((struct frequency){ 0, 60 }, (struct frequency){ 1, 10 }));
}

static struct frequency toss(unsigned short seed[3], int times, double chance)
{
	struct frequency heads = { 0, times };

	while (times--)
		heads.count += erand48(seed) < chance;
	return heads;
}

static void equal_runs_rarely_differ_and_unequal_ones_do(void **state)
{
	unsigned short seed[3] = { 1, 2, 3 };

	(void)state;
	for (int size = 100; size <= 3600; size *= 6) {
		int false_alarms = 0, misses = 0;

		for (int run = 0; run < 500; run++) {
			struct frequency base = toss(seed, size, 0.3);

			false_alarms += shares_differ(base, toss(seed, 2 * size, 0.3));
			misses += !shares_differ(base, toss(seed, size, 0.3 + 4 / sqrt(size)));
		}
		assert_in_range(false_alarms, 0, 10);
		assert_in_range(misses, 0, 5);
	}
}

/* The shop of ten seconds, with its one stall and 1,000 requests, and every hook up. */
static struct recording *watched_shop(void)
{
	static const char *const events[] = { "stall", "http.server", "http.client", "db" };
	struct recording *recording = shop_recording();

	array_for_each(event, events)
		metrics_set(&recording->metrics, SERIES(METRIC_PROBE_UP, "shop", *event, "hook"),
			    1);
	return recording;
}

static void observe(struct recording *recording, const struct series_name *name, uint64_t ms,
		    int count)
{
	struct observations one = one_observation(ms * MILLISECOND);

	while (count--)
		assert_int_equal(metrics_observe(&recording->metrics, name, &one), 0);
}

static void add_stalls(struct recording *recording, int count)
{
	for (int i = 0; i < count; i++) {
		struct stall stall = { .id = 2 + i, .thread = "main" };

		recording_add_event(recording,
				    &(struct event){ "stall", SHOP_START, 200 * MILLISECOND,
						     SHOP_PID, SHOP_PID, .stall = &stall });
	}
}

static void forget_stalls(struct recording *recording)
{
	vec_for_each(event, &recording->events)
		event_free(event);
	recording->events.count = 0;
}

static void grow_heap(struct recording *recording, double bytes_a_second, double alive_share)
{
	struct metrics *metrics = &recording->metrics;

	for (int second = 0; second < 10; second++) {
		double gained = second * bytes_a_second;

		metrics->now = SHOP_START + second * SECOND;
		metrics_set(metrics, SERIES(METRIC_HEAP_USED, "shop", "4242", "main"),
			    20e6 + gained);
		metrics_set(metrics, SERIES(METRIC_HEAP_LIVE, "shop", "4242", "main"),
			    20e6 + gained * alive_share);
	}
}

/* Every row, as "VERDICT CHANGE BEFORE AFTER NAME; NOTE". It frees the recordings. */
static const char *rows_of(struct recording *before, struct recording *after)
{
	static char text[4096];
	FILE *out = fmemopen(text, sizeof(text), "w");
	struct measures measures;

	assert_int_equal(measures_compare(&measures, before, after), 0);
	putc('\n', out);
	vec_for_each(row, &measures.rows) {
		struct measure_words words;

		word_measure(&measures, *row, &words);
		fprintf(out, "%s %s %s %s %s; %s\n",
			(const char *[]){ "none", "noise", "worse", "better" }[(*row)->verdict],
			words.change.text, words.values[DIFF_BEFORE].text,
			words.values[DIFF_AFTER].text, words.name.text, words.note.text);
	}
	fclose(out);
	measures_free(&measures);
	recording_free(before);
	recording_free(after);
	return text;
}

static void assert_has_row(const char *rows, const char *row)
{
	if (!strstr(rows, row))
		print_error("no \"%s\" in %s", row, rows);
	assert_non_null(strstr(rows, row));
}

static void stalls_that_are_gone_are_better_unless_they_were_too_few(void **state)
{
	struct recording *before = watched_shop(), *after = watched_shop();
	const char *rows;

	(void)state;
	add_stalls(before, 4);
	forget_stalls(after);
	rows = rows_of(before, after);
	assert_has_row(rows, "better gone 30 0 stalls a minute; 5 stalls before, 0 after");
	assert_has_row(rows, "better gone 18% 0 of the time in stalls");
	assert_has_row(rows, "better gone 1.0 s 0 longest stall");

	forget_stalls(after = watched_shop());
	assert_has_row(
		rows_of(watched_shop(), after),
		"noise gone 6.0 0 stalls a minute; 1 stall before, 0 after: too few to tell");
}

static void stacks_of_stalls_that_are_all_gone_can_be_compared(void **state)
{
	struct recording *before = watched_shop(), *after = watched_shop();
	int stalls = recording_add_profile(before, &(struct profile){ "stall", UNIT_MICROSECONDS });
	struct sample_key key = { stalls, SHOP_PID, .stack = before->events.items->stack };
	struct error error;
	struct diff diff;

	(void)state;
	recording_add_sample(before, &key, 1000000);
	assert_int_equal(diff_compute(&diff, before, after, "stall", DIFF_AUTOMATIC, &error), 0);
	assert_string_equal(diff_function_words(&diff, diff.functions.items).text,
			    "median /srv/app/stats.js:7");
	assert_float_equal(change_points(&diff.functions.items->self), -100, 1e-6);
	diff_free(&diff);

	metrics_set(&after->metrics, SERIES(METRIC_PROBE_UP, "shop", "stall", "hook"), 0);
	assert_int_equal(diff_compute(&diff, before, after, "stall", DIFF_AUTOMATIC, &error),
			 -ENODATA);
	diff_free(&diff);
	recording_free(before);
	recording_free(after);
}

static void what_was_not_measured_is_not_gone(void **state)
{
	struct recording *before = watched_shop(), *after = watched_shop();
	const char *rows;

	(void)state;
	add_stalls(before, 20);
	observe(before, ROUTE("/slow", "500"), 900, 50);
	forget_stalls(after);
	metrics_set(&after->metrics, SERIES(METRIC_PROBE_UP, "shop", "stall", "hook"), 0);
	rows = rows_of(before, after);
	assert_has_row(rows, "none ? 126 - stalls a minute; not measured after");
	assert_has_row(rows, " - GET /slow p50; not answered after");
	assert_null(strstr(rows, "better"));
}

static void a_route_has_its_tail_its_failures_and_its_calls(void **state)
{
	struct recording *before = watched_shop(), *after = watched_shop();
	const char *rows;

	(void)state;
	observe(before, ROUTE("/users/:id", "200"), 2, 250);
	observe(after, ROUTE("/users/:id", "503"), 400, 125);
	metrics_add(&after->metrics, SERIES(METRIC_HTTP_UNANSWERED, "shop", "GET", "/users/:id"),
		    125);
	observe(before, SERIES(METRIC_HTTP_CLIENT_DURATION, "shop", "POST", "200", "a", "80"), 1,
		5000);
	observe(before, SERIES(METRIC_RPC_CLIENT_DURATION, "shop", "grpc", "a.B/C", "OK"), 1, 2500);
	observe(after, SERIES(METRIC_HTTP_CLIENT_DURATION, "shop", "POST", "200", "a", "80"), 1,
		2250);
	rows = rows_of(before, after);
	assert_has_row(rows, "worse 199x 2.0 ms 399 ms GET /users/:id p99");
	assert_has_row(rows, "worse new 0 20% GET /users/:id failed");
	assert_has_row(rows, "none same 2.0 2.0 HTTP calls");
	assert_has_row(rows, "better gone 2.0 0 gRPC calls");
	assert_has_row(rows, "noise +4% 2.0 ms 2.1 ms GET /users/:id p50");
}

static void call(struct recording *recording, const char *statement, uint64_t ms, int count)
{
	observe(recording,
		SERIES(METRIC_DB_STATEMENT, "shop", "postgresql", "SELECT", statement, "db",
		       "5432"),
		ms, count);
}

static void sample(struct recording *recording, const char *route, const char *statement, int count)
{
	metrics_add(&recording->metrics,
		    SERIES(METRIC_DB_ROUTE_CALLS, "shop", *route ? "GET" : "", route, statement),
		    count);
}

static void fewer_calls_are_proven_with_no_sample_after(void **state)
{
	struct recording *before = watched_shop(), *after = watched_shop();
	const char *rows;

	(void)state;
	call(before, "ITEM", 1, 8000);
	sample(before, "/users/:id", "ITEM", 300);
	sample(before, "", "ITEM", 100);
	call(before, "NAME", 1, 3000);
	sample(before, "/users/:id", "NAME", 50);
	call(before, "SCAN", 500, 1000);
	call(after, "ITEM", 1, 1000);
	call(after, "JOIN", 1, 1000);
	call(after, "SCAN", 5, 1000);
	rows = rows_of(before, after);
	assert_has_row(rows, "better -75% 12 3.0 database calls");
	assert_has_row(rows, "better -83% 6.0 <1.0 GET /users/:id: ITEM");
	assert_has_row(rows, "better gone 3.0 0 GET /users/:id: NAME");
	assert_has_row(rows, "none new 0 1.0 JOIN");
	assert_has_row(rows, " ms p50: SCAN");
	assert_null(strstr(rows, "worse"));
}

static void a_leak_counts_and_garbage_does_not(void **state)
{
	struct recording *before = watched_shop(), *after = watched_shop();
	const char *rows;

	(void)state;
	grow_heap(before, 10e6, 1);
	grow_heap(after, 1e6, 0);
	rows = rows_of(before, after);
	assert_has_row(
		rows,
		"better -90% 600 MB <60 MB heap growth a minute; a leak was found only before");
	assert_has_row(rows, "better -82% 110 MB 20 MB heap alive at the end");

	grow_heap(before = watched_shop(), 1e6, 0);
	grow_heap(after = watched_shop(), 10e6, 0);
	assert_null(strstr(rows_of(before, after), "worse"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(few_counts_have_their_exact_chance),
		cmocka_unit_test(equal_runs_rarely_differ_and_unequal_ones_do),
		cmocka_unit_test(stalls_that_are_gone_are_better_unless_they_were_too_few),
		cmocka_unit_test(stacks_of_stalls_that_are_all_gone_can_be_compared),
		cmocka_unit_test(what_was_not_measured_is_not_gone),
		cmocka_unit_test(a_route_has_its_tail_its_failures_and_its_calls),
		cmocka_unit_test(fewer_calls_are_proven_with_no_sample_after),
		cmocka_unit_test(a_leak_counts_and_garbage_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
