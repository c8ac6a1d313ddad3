/* Random numbers for property tests. TEST_SEED=N tries others than the usual. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

/* Below `limit`. SplitMix64. */
static inline uint64_t random_below(uint64_t limit)
{
	static uint64_t state;
	const char *seed = state ? NULL : getenv("TEST_SEED");
	uint64_t bits;

	if (seed)
		state = strtoull(seed, NULL, 10);
	bits = state += 0x9e3779b97f4a7c15;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return (bits ^ bits >> 31) % limit;
}

#define random_of(array) ((array)[random_below(sizeof(array) / sizeof((array)[0]))])
