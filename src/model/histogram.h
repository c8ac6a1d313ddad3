/*
 * Durations, in the one set of buckets that BPF counts in: eight to each doubling, as in a
 * Prometheus native histogram of schema 3, split further at every classic bucket's bound. Both
 * kinds of output are therefore exact, and a quantile is within 9% of the truth.
 */
#pragma once

#include <stdint.h>

#include "buckets.h"

#define NATIVE_SCHEMA 3

struct histogram {
	uint64_t count, sum_ns, max_ns;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

/* Some durations that fell into one bucket. */
struct observations {
	uint32_t bucket;
	uint64_t count, sum_ns, max_ns;
};

/* Each bucket's inclusive upper bound in nanoseconds, rising. The last is INT64_MAX. */
const uint64_t *histogram_bounds(void);
uint32_t histogram_bucket(uint64_t ns);
/* The native bucket, (2^((i-1)/8), 2^(i/8)] seconds, that holds `bucket`. */
int histogram_native_index(uint32_t bucket);

struct observations one_observation(uint64_t ns);
void histogram_add(struct histogram *histogram, const struct observations *observations);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* Exact where `ns` is a classic bound. */
uint64_t histogram_count_up_to(const struct histogram *histogram, uint64_t ns);
/* `quantile` is from 0 to 1. An empty histogram gives 0. */
uint64_t histogram_quantile(const struct histogram *histogram, double quantile);
