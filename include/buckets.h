/* The histogram buckets' search, the same in BPF and in user space. src/model/histogram.c lays them
 * out. */
#pragma once

#define HISTOGRAM_BUCKETS 288

/* The first bucket whose inclusive upper bound holds `ns`. */
static inline __attribute__((always_inline)) uint32_t bucket_search(const uint64_t *bounds,
								    uint64_t ns)
{
	uint64_t below = 0;

	/* Without branches, so that the verifier has one path to follow and not one per bucket. */
	ns &= ~0ULL >> 2;
#ifdef __clang__
#pragma unroll
#endif
	for (uint64_t length = HISTOGRAM_BUCKETS; length > 1; length -= length / 2) {
		uint64_t difference = bounds[below + length / 2 - 1] - ns;

		__asm__ volatile("" : "+r"(difference));
		difference >>= 63;
		__asm__ volatile("" : "+r"(difference));
		below += difference * (length / 2);
	}
	return below;
}
