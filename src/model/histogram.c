#include "model/histogram.h"

#include <math.h>

#include "base/clock.h"
#include "base/macros.h"

#define STEPS_PER_DOUBLING (1 << NATIVE_SCHEMA)

/* Every classic bound in the catalog that is not a power of two seconds. */
static const uint64_t classic_bounds_us[] = {
	10,	 25,	  50,	   100,	     250,      500,	 1000,	 2500,
	5000,	 7500,	  10000,   25000,    50000,    75000,	 100000, 750000,
	2500000, 5000000, 7500000, 10000000, 30000000, 60000000,
};

/* Native bounds fill the other buckets, down from 2^10 seconds; the last bucket has no bound. */
#define HIGHEST_NATIVE_INDEX (10 * STEPS_PER_DOUBLING)
#define LOWEST_NATIVE_INDEX                                                                        \
	(HIGHEST_NATIVE_INDEX + 2 - HISTOGRAM_BUCKETS + (int)ARRAY_SIZE(classic_bounds_us))

static uint64_t bounds[HISTOGRAM_BUCKETS];
static int native_indexes[HISTOGRAM_BUCKETS];

__attribute__((constructor)) static void lay_out_buckets(void)
{
	int index = LOWEST_NATIVE_INDEX;
	size_t classic = 0;

	for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		uint64_t native_bound = exp2((double)index / STEPS_PER_DOUBLING) * SECOND;

		native_indexes[bucket] = index;
		if (classic < ARRAY_SIZE(classic_bounds_us) &&
		    classic_bounds_us[classic] * MICROSECOND < native_bound) {
			bounds[bucket] = classic_bounds_us[classic++] * MICROSECOND;
		} else {
			bounds[bucket] = native_bound;
			index++;
		}
	}
	bounds[HISTOGRAM_BUCKETS - 1] = INT64_MAX;
}

const uint64_t *histogram_bounds(void)
{
	return bounds;
}

uint32_t histogram_bucket(uint64_t ns)
{
	return bucket_search(bounds, ns);
}

int histogram_native_index(uint32_t bucket)
{
	return native_indexes[bucket];
}

struct observations one_observation(uint64_t ns)
{
	return (struct observations){ histogram_bucket(ns), 1, ns, ns };
}

void histogram_add(struct histogram *histogram, const struct observations *observations)
{
	histogram->buckets[observations->bucket] += observations->count;
	histogram->count += observations->count;
	histogram->sum_ns += observations->sum_ns;
	histogram->max_ns = MAX(histogram->max_ns, observations->max_ns);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		into->buckets[bucket] += from->buckets[bucket];
	into->count += from->count;
	into->sum_ns += from->sum_ns;
	into->max_ns = MAX(into->max_ns, from->max_ns);
}

uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t ns)
{
	uint64_t count = 0;

	for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS && bounds[bucket] <= ns; bucket++)
		count += histogram->buckets[bucket];
	return count;
}

uint64_t histogram_quantile(const struct histogram *histogram, double quantile)
{
	double rank = MAX(ceil(quantile * histogram->count), 1);

	if (rank >= histogram->count)
		return histogram->max_ns;
	for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		uint64_t count = histogram->buckets[bucket];
		uint64_t low = bucket ? bounds[bucket - 1] : 0;
		uint64_t high = MIN(bounds[bucket], histogram->max_ns);

		if (rank <= count)
			return high <= low
				       ? high
				       : low + (uint64_t)ceil((high - low) * (rank - 0.5) / count);
		rank -= count;
	}
	return histogram->max_ns;
}
