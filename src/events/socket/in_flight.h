/* The gauges of the requests that a process is serving right now. */
#pragma once

#include "family/output.h"
#include "socket.h"

/* Those of further routes are summed under OVERFLOW_LABEL. */
#define MAX_WAITING_ROUTES 20

/* The routes that have requests with no response for LONG_WAIT_NS, or had at the last flush. */
struct waiting_routes {
	bool has_held; /* requests, at any time so far */
	size_t count;
	struct waiting_route {
		const char *method, *template;
		uint64_t requests, longest_ns;
	} routes[MAX_WAITING_ROUTES + 1];
};

/* The texts must hold for as long as the process is attached. */
void in_flight_add_waiting(struct waiting_routes *waiting, const char *method, const char *template,
			   const struct tally *tally);
/* Sets the gauges, and starts afresh for the next count. */
void in_flight_publish(struct tracee *tracee, const struct in_flight *all,
		       struct waiting_routes *waiting);
