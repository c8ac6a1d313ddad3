/* What /metrics shows: counts since the start, current readings, and nothing of services long gone.
 */
#pragma once

#include "model/metrics.h"

struct totals {
	struct metrics metrics;
	struct table services;	/* when each was last seen */
	struct table processes; /* likewise, of those that were seen running */
};

void totals_init(struct totals *totals);
void totals_free(struct totals *totals);

/* Adds the counts of `news`, whose readings replace all earlier ones. `now` is monotonic. */
int totals_update(struct totals *totals, const struct metrics *news, uint64_t now);
