/* How each reading moved over a recording, from one pass over its timeline. */
#pragma once

#include "model/metrics.h"

/* Without a timeline, every value is the series' last one, and both times are 0. */
struct trend {
	uint64_t first_time, last_time;
	double first, last, lowest, peak;
	double mean;	/* of METRIC_LOOP_UTILIZATION only */
	double covered; /* the seconds behind that mean */
};

struct trends {
	const struct metrics *metrics;
	struct trend *all; /* by series */
};

/* Returns 0 or -ENOMEM. Free it in either case. */
int trends_compute(struct trends *trends, const struct metrics *metrics);
void trends_free(struct trends *trends);

static inline const struct trend *trend_of(const struct trends *trends, const struct series *series)
{
	return &trends->all[table_index(&trends->metrics->series, series)];
}
