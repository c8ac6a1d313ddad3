/*
 * Which new series there is room for. Each service has its own room, so that one with endless
 * routes or peers takes nothing from another.
 *
 * A detailed series has an open-ended label, such as a route. Past the limit that label becomes
 * OVERFLOW_LABEL, while those with few values stay: a 500 is still a 500. Such coarse series have
 * room of their own. Series of one process, and those without labels, take no room.
 */
#pragma once

#include <stddef.h>

#include "base/table.h"
#include "model/series_name.h"

/* Detailed series of one service, in a recording. */
#define MAX_SERIES 10000

struct series_limits {
	/* What a series weighs, in the unit of the limits. Where it is NULL, each weighs 1. */
	size_t (*weigh)(const struct series_name *name, const void *context);
	const void *context;
	size_t detailed, coarse; /* for each service */
	size_t guaranteed; /* of `detailed`; what a service uses beyond it comes from the pool */
	size_t pool;
};

extern const struct series_limits recording_series_limits;

struct series_budget {
	const struct series_limits *limits;
	struct table services; /* what each has used, by a number that the caller gives it */
	size_t pool_used;
};

void series_budget_init(struct series_budget *budget, const struct series_limits *limits);
void series_budget_free(struct series_budget *budget);

/*
 * Where a new series does not fit, makes `name` one step coarser and returns true. The second step
 * makes every label OVERFLOW_LABEL, and that series always fits.
 */
bool series_budget_coarsen(const struct series_budget *budget, uint32_t service,
			   struct series_name *name);
/* For each series that is made. Returns 0 or -ENOMEM. */
int series_budget_charge(struct series_budget *budget, uint32_t service,
			 const struct series_name *name);
/* Whether the service has used less than half of its room, and the pool has as much left. */
bool series_budget_is_ample(const struct series_budget *budget, uint32_t service);
