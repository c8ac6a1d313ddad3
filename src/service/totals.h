/* What /metrics shows: counts since the start, current readings, and nothing of services long gone.
 */
#pragma once

#include "base/clock.h"
#include "format/format.h"

/* A scraper may be shown a new series as 0 for up to this long: see totals_copy(). */
#define MAX_ZERO_SHOWN (75 * SECOND)

struct totals {
	struct metrics metrics;
	struct series_limits limits;
	struct table services;	 /* when each was last seen */
	struct table processes;	 /* likewise, of those that were seen running */
	struct table new_series; /* when each was made, for MAX_ZERO_SHOWN */
	uint64_t updated_at;
};

/* `options` are those of the scrapes, and borrowed. `totals` must stay where it is. */
void totals_init(struct totals *totals, const struct write_options *options);
void totals_free(struct totals *totals);

/* Adds the counts of `taken`, whose readings replace all earlier ones. Times are monotonic. */
int totals_update(struct totals *totals, const struct metrics *taken, uint64_t now);
/* The same for the totals of an earlier worker, of which no series is new. */
int totals_inherit(struct totals *totals, const struct metrics *earlier, uint64_t now);

/*
 * Prometheus takes a series' first sample for its starting point, so increase() misses whatever
 * that sample holds. Counts whose series was made after `zero_after` are therefore copied as 0.
 * `copy` must have been initialised.
 */
int totals_copy(const struct totals *totals, uint64_t zero_after, struct metrics *copy);
