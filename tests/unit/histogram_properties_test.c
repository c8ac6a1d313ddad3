/* Properties of histograms, against the sorted durations themselves. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include <math.h>

#include "base/clock.h"
#include "format/prometheus/prometheus.h"
#include "prometheus.pb-c.h"
#include "unit/seeded.h"

#define ROUNDS 200
#define MAX_DURATIONS 300

struct durations {
	uint64_t ns[MAX_DURATIONS];
	size_t count;
};

static int compare_durations(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* From a microsecond to 1000 s, and often just on or past the bound of a bucket. */
static void draw(struct durations *durations)
{
	durations->count = 1 + random_below(MAX_DURATIONS);
	for (size_t i = 0; i < durations->count; i++) {
		uint64_t ns = (uint64_t)pow(10, 3 + (double)random_below(9000) / 1000);

		if (!random_below(4))
			ns = histogram_bounds()[histogram_bucket(ns / 2 + 500)] + random_below(2);
		durations->ns[i] = ns;
	}
	qsort(durations->ns, durations->count, sizeof(*durations->ns), compare_durations);
}

static void observe(struct histogram *histogram, uint64_t ns)
{
	struct observations one = one_observation(ns);

	histogram_add(histogram, &one);
}

static size_t count_up_to(const struct durations *durations, double seconds)
{
	size_t count = 0;

	while (count < durations->count && to_seconds(durations->ns[count]) <= seconds)
		count++;
	return count;
}

static void merging_parts_gives_the_whole(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct histogram whole = { 0 }, parts[3] = { 0 };
		struct durations durations;

		draw(&durations);
		for (size_t i = 0; i < durations.count; i++) {
			observe(&whole, durations.ns[i]);
			observe(&random_of(parts), durations.ns[i]);
		}
		histogram_merge(&parts[2], &parts[0]);
		histogram_merge(&parts[1], &parts[2]);
		assert_memory_equal(&parts[1], &whole, sizeof(whole));
	}
}

static void quantiles_are_within_a_bucket(void **state)
{
	static const double quantiles[] = { 0, 0.01, 0.25, 0.5, 0.9, 0.99, 0.999, 1 };

	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct histogram histogram = { 0 };
		struct durations durations;
		uint64_t last = 0;

		draw(&durations);
		for (size_t i = 0; i < durations.count; i++)
			observe(&histogram, durations.ns[i]);
		array_for_each(quantile, quantiles) {
			size_t rank = (size_t)fmax(ceil(*quantile * (double)durations.count), 1);
			uint64_t truth = durations.ns[rank - 1];
			uint64_t estimate = histogram_quantile(&histogram, *quantile);

			assert_in_range(estimate, truth / 1.092, truth * 1.092);
			assert_in_range(estimate, last, durations.ns[durations.count - 1]);
			last = estimate;
		}
		assert_int_equal(last, durations.ns[durations.count - 1]);
	}
}

static Prometheus__Family *scrape(const struct durations *durations)
{
	Prometheus__Family *family;
	size_t size, start = 0;
	struct metrics metrics;
	char *bytes;
	FILE *out = open_memstream(&bytes, &size);

	metrics_init(&metrics);
	for (size_t i = 0; i < durations->count; i++) {
		struct observations one = one_observation(durations->ns[i]);

		metrics_observe(&metrics, SERIES(METRIC_HTTP_QUEUE, "shop/web-1/app"), &one);
	}
	assert_int_equal(
		prometheus_write_protobuf(out, &metrics, &(struct write_options){ "x_", true }), 0);
	fclose(out);
	while (bytes[start++] & 0x80)
		continue;
	family = prometheus__family__unpack(NULL, size - start, (uint8_t *)bytes + start);
	free(bytes);
	metrics_free(&metrics);
	return family;
}

static void assert_native_buckets(const Prometheus__Histogram *histogram,
				  const struct durations *durations)
{
	int64_t index = 0, count = 0, seen = 0;
	const int64_t *delta = histogram->deltas;

	for (size_t span = 0; span < histogram->n_spans; span++) {
		index += histogram->spans[span]->gap;
		for (uint32_t i = 0; i < histogram->spans[span]->length; i++, index++) {
			seen += count += *delta++;
			assert_int_equal(
				seen, count_up_to(durations,
						  exp2(ldexp((double)index, -histogram->schema))));
		}
	}
	assert_ptr_equal(delta, histogram->deltas + histogram->n_deltas);
	assert_int_equal(seen, durations->count);
}

static void both_kinds_of_buckets_are_exact(void **state)
{
	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		const Prometheus__Histogram *histogram;
		Prometheus__Family *family;
		struct durations durations;

		draw(&durations);
		family = scrape(&durations);
		assert_string_equal(family->name, "x_nodeprof_http_queue_seconds");
		assert_int_equal(family->series[0]->n_labels, 5); /* with `workload` */
		assert_string_equal(family->series[0]->labels[2]->name, "pod");
		assert_string_equal(family->series[0]->labels[2]->value, "web-1");
		histogram = family->series[0]->histogram;
		assert_true(histogram->n_classic_buckets > 0);
		for (size_t i = 0; i < histogram->n_classic_buckets; i++)
			assert_int_equal(
				histogram->classic_buckets[i]->count_up_to,
				count_up_to(&durations, histogram->classic_buckets[i]->bound));
		assert_native_buckets(histogram, &durations);
		prometheus__family__free_unpacked(family, NULL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merging_parts_gives_the_whole),
		cmocka_unit_test(quantiles_are_within_a_bucket),
		cmocka_unit_test(both_kinds_of_buckets_are_exact),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
