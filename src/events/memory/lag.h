/*
 * How late a timer would fire. One that falls due within a busy stretch waits for the rest of it,
 * and one that falls due between two is on time.
 */
#pragma once

#include "base/clock.h"
#include "model/histogram.h"

/* The statistics are of the last one to two of these, so that any usual scrape sees a stall. */
#define LAG_PERIOD (30 * SECOND)

struct lag {
	struct histogram earlier, current; /* of stretches */
	uint64_t earlier_start, current_start;
	uint64_t forgot_at;    /* when stretches last left the two */
	double recent_squares; /* of the stretches since `recent_start`, in seconds */
	uint64_t recent_start;
	double recent_mean; /* of the time before that */
};

/* In seconds. The least is always 0. */
struct lag_statistics {
	double max, mean, stddev, p50, p90, p99;
};

void lag_init(struct lag *lag, uint64_t now);
void lag_add(struct lag *lag, const struct observations *stretches);

/* In both, `blocked` is the length so far of a stall in progress, in seconds. */
/* The mean of about the last second. Call it at least that often. */
double lag_advance(struct lag *lag, uint64_t now, double blocked);
struct lag_statistics lag_statistics_of(const struct lag *lag, uint64_t now, double blocked);
