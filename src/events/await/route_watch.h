/* What each route's requests took since the last flush: whether to open a window, and what it saw.
 */
#pragma once

#include "model/metrics.h"

struct route_watch {
	struct table series; /* their values at the last look */
};

/* Of one service, since the last flush. */
struct service_window {
	uint32_t service;	      /* a string of the metrics */
	uint64_t watched_ns, open_ns; /* summed over its processes */
	bool has_unexplained_route;   /* a slow one */
	bool has_unanswered_route;    /* as the finding has it */
	bool has_suspect_calls;	      /* to a database: slow, failing, or many for each request */
	bool may_repeat_calls;	      /* they would be many, were they all of its rarest route */
	uint64_t requests, fewest_requests, most_calls; /* the last two are of one series */
};

void route_watch_init(struct route_watch *watch);
/* Call it when the recording is replaced, too. */
void route_watch_forget(struct route_watch *watch);

/*
 * Sets the flags in `services`, a table of struct service_window, and adds to
 * METRIC_AWAIT_WATCHED. Returns 0 or -ENOMEM.
 */
int route_watch_update(struct route_watch *watch, struct metrics *metrics, struct table *services);
