/* What Prometheus and Pyroscope are shown. */
#include "unit/unit.h"

#include <string.h>

#include "files/formats.h"
#include "format/gzip.h"
#include "format/prometheus/prometheus.h"
#include "format/prometheus/workload.h"
#include "service/compact_profile.h"
#include "service/http/scrapers.h"
#include "service/totals.h"

#define A48 "a-name-of-forty-eight-bytes-which-is-rather-long"

static void a_workload_is_named_from_any_of_its_pods(void **state)
{
	static const char *const names[][2] = {
		{ "web-7d9f8c6b5d-x7k2p", "web" },
		{ "api-v2-65c8d4b7f-24567", "api-v2" },
		{ "node-18-5c689d-qqqqq", "node-18" },
		{ "node-18-x7k2p", "node-18" },
		{ "log-shipper-zx8w4", "log-shipper" },
		{ "push-https-zx8w4", "push-https" },
		{ "queue-0", "queue" },
		{ "queue-2-13", "queue-2" },
		{ "report-29976480-b2c4d", "report" },
		{ "report-29976481-10-b2c4d", "report" },
		{ "debug", "debug" },
		{ "debug-shell", "debug-shell" },
		{ "-x7k2p", "-x7k2p" },
		{ "", "" },
		{ A48 "-7d9f8c6b5x7k2p", A48 },
		{ A48 "-7d9f8c6b-x7k2p", A48 },
		{ A48 "-too-29976x7k2p", A48 "-too" },
		{ A48 "-and-more-x7k2p", A48 "-and-more" },
		{ A48 "-and-more2x7k2p", A48 "-and-more2" },
	};

	(void)state;
	array_for_each(pair, names) {
		char *name = strndup((*pair)[0], workload_name_length((*pair)[0]));

		assert_string_equal(name, (*pair)[1]);
		free(name);
	}
}

static void serve(struct metrics *taken, const char *service, const char *route, const char *status)
{
	struct observations one = one_observation(MILLISECOND);

	metrics_add(taken, SERIES(METRIC_HTTP_SERVER_REQUESTS, service), 1);
	metrics_observe(taken,
			SERIES(METRIC_HTTP_SERVER_DURATION, service, "GET", route, status, "https"),
			&one);
}

static void update(struct totals *totals, struct metrics *taken, uint64_t seconds)
{
	assert_int_equal(totals_update(totals, taken, seconds * SECOND), 0);
	metrics_free(taken);
	metrics_init(taken);
}

static void one_service_at_the_limit_makes_a_scrape_of_under_15_mb(void **state)
{
	const struct write_options options = { "a_long_prefix_", .pod_labels = true };
	static const int route_lengths[] = { 5, 250 };

	(void)state;
	array_for_each(length, route_lengths) {
		char route[300], status[8], *text = NULL;
		struct metrics taken;
		struct totals totals;
		struct histogram sum;
		size_t size = 0;
		FILE *out = open_memstream(&text, &size);

		totals_init(&totals, &options);
		metrics_init(&taken);
		for (int i = 0; i < MAX_SERIES; i++) {
			snprintf(route, sizeof(route), "/\"\t%0*d", *length, i);
			snprintf(status, sizeof(status), "%d", 100 + i % 500);
			serve(&taken, "shop/web-7d9f8c6b5d-x7k2p/app", route, status);
		}
		update(&totals, &taken, 1);
		prometheus_write_text(out, &totals.metrics, &options);
		fclose(out);
		assert_in_range(size, 10000000, 15000000);
		metrics_sum_histograms(&totals.metrics, SERIES(METRIC_HTTP_SERVER_DURATION, NULL),
				       &sum);
		assert_int_equal(sum.count, MAX_SERIES);
		free(text);
		metrics_free(&taken);
		totals_free(&totals);
	}
}

static void a_day_of_a_job_leaves_only_the_count_of_its_exits(void **state)
{
	const int runs = 24 * 60;
	struct metrics taken;
	struct totals totals;
	char pid[16];

	(void)state;
	totals_init(&totals, NULL);
	metrics_init(&taken);
	for (int run = 1; run <= runs; run++) {
		snprintf(pid, sizeof(pid), "%d", run);
		for (int up = 1; up >= 0; up--) {
			metrics_set(&taken, SERIES(METRIC_TARGET_UP, "job", pid), up);
			metrics_add(&taken, SERIES(METRIC_GC_TIME, "job", pid, "main"), 1);
			metrics_add(&taken, SERIES(METRIC_SAMPLES, "job"), 1);
			metrics_add(&taken, SERIES(METRIC_PROCESS_EXITS, "job", "any"), !up);
			update(&totals, &taken, run * 60 - up);
		}
		assert_in_range(totals.metrics.series.count, 4, 6);
		update(&totals, &taken, run * 60 + 30);
	}
	assert_int_equal(totals.metrics.series.count, 1);
	assert_int_equal(metrics_sum(&totals.metrics, SERIES(METRIC_PROCESS_EXITS, "job")), runs);
	metrics_free(&taken);
	totals_free(&totals);
}

/* The count of that status as a scraper is shown it, or -1 where there is no such series. */
static int64_t scrape(const struct totals *totals, struct scraper_id scraper, uint64_t seconds,
		      const char *status)
{
	const struct series *series;
	struct metrics copy;
	int64_t count;

	metrics_init(&copy);
	assert_int_equal(
		totals_copy(totals, scrapers_note_scrape(scraper, seconds * SECOND), &copy), 0);
	series = metrics_find(
		&copy, SERIES(METRIC_HTTP_SERVER_DURATION, "shop", "GET", "/pay", status, "https"));
	count = series ? (int64_t)series->histogram->count : -1;
	metrics_free(&copy);
	return count;
}

static void every_scraper_sees_a_zero_first_and_one_that_left_is_not_awaited_for_ever(void **state)
{
	const struct scraper_id quick = { "quick", 1 }, slow = { "slow", 1 };
	struct metrics taken;
	struct totals totals;

	(void)state;
	totals_init(&totals, NULL);
	metrics_init(&taken);
	serve(&taken, "shop", "/pay", "200");
	update(&totals, &taken, 1);
	assert_int_equal(scrape(&totals, quick, 2, "200"), 1);
	assert_int_equal(scrape(&totals, slow, 3, "500"), 0);

	serve(&taken, "shop", "/pay", "500");
	serve(&taken, "shop", "/pay", "503");
	update(&totals, &taken, 4);
	assert_int_equal(scrape(&totals, quick, 5, "500"), 1);
	assert_int_equal(scrape(&totals, quick, 20, "503"), 0);
	assert_int_equal(scrape(&totals, slow, 63, "503"), 0);
	assert_int_equal(scrape(&totals, quick, 65, "503"), 1);

	serve(&taken, "shop", "/pay", "504");
	update(&totals, &taken, 66);
	assert_int_equal(scrape(&totals, quick, 130, "504"), 0);
	assert_int_equal(scrape(&totals, quick, 140, "504"), 1);
	metrics_free(&taken);
	totals_free(&totals);
}

/* Sample `i` has a stack of its own, under one of four callers. */
static struct recording *record_distinct_stacks(int count, int depth)
{
	struct recording *recording = recording_new();
	char name[32];

	recording_add_profile(recording,
			      &(struct profile){ "cpu", UNIT_SAMPLES, 10 * MILLISECOND });
	for (int i = 0; i < count; i++) {
		struct sample_key key = { .pid = 1 + i % 4,
					  .route = recording_intern(recording, "GET /") };

		recording_add_process(recording,
				      &(struct process){ key.pid, i % 2 ? "shop" : "blog", "" });
		for (int level = 0; level < depth; level++) {
			snprintf(name, sizeof(name), "f%d",
				 level ? i >> (level == 1 ? 6 : 0) : i % 4);
			key.stack = stacks_push(
				&recording->stacks, key.stack,
				&(struct frame){ .name = name, .file = "a.js", .kind = FRAME_JS });
		}
		recording_add_sample(recording, &key, 1);
	}
	return recording;
}

static void a_compact_profile_is_within_the_limits_and_loses_no_weight(void **state)
{
	static const struct {
		int count, depth;
		bool is_cut;
	} cases[] = { { 0, 0 }, { 1000, 5 }, { 20000, 3, true }, { 8000, 100, true } };

	(void)state;
	array_for_each(shape, cases) {
		struct recording *whole = record_distinct_stacks(shape->count, shape->depth),
				 *compact;
		char *packed = NULL, *plain;
		size_t size = 0;
		FILE *out = open_memstream(&packed, &size);

		assert_int_equal(compact_profile_write(out, whole), 0);
		fclose(out);
		assert_int_equal(gzip_unpack(packed, size, MAX_COMPACT_BYTES, &plain, &size, NULL),
				 0);
		assert_int_equal(
			memmem(plain, size, NAME_OTHER_CALLEES, strlen(NAME_OTHER_CALLEES)) != NULL,
			shape->is_cut);
		assert_null(memmem(plain, size, "route", strlen("route")));
		assert_int_equal(format_parse("it", plain, size, &compact, NULL), 0);
		assert_in_range(compact->samples.count, MIN(shape->count, 100),
				MAX_COMPACT_SAMPLES);
		assert_int_equal(recording_total_weight(compact, 0), shape->count);
		recording_free(compact);
		recording_free(whole);
		free(packed);
		free(plain);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_workload_is_named_from_any_of_its_pods),
		cmocka_unit_test(one_service_at_the_limit_makes_a_scrape_of_under_15_mb),
		cmocka_unit_test(a_day_of_a_job_leaves_only_the_count_of_its_exits),
		cmocka_unit_test(
			every_scraper_sees_a_zero_first_and_one_that_left_is_not_awaited_for_ever),
		cmocka_unit_test(a_compact_profile_is_within_the_limits_and_loses_no_weight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
