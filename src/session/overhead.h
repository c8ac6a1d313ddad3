/* What nodeprof costs, and keeping that under --max-overhead. */
#pragma once

#include "family/family.h"

struct overhead {
	struct session *session;
	uint64_t agent_ns;   /* its CPU time so far; 0 until the first process is attached */
	uint64_t sampler_ns; /* the part of that which is for the targets */
	uint64_t window_start, window_agent_ns;
	uint32_t windows_over, windows_with_room; /* in a row */
	uint64_t excess_ns;			  /* in those that were over */
	uint32_t thinning; /* one in so many is measured in full, by the families that can */
};

/* Starting up is left out: it is paid once, however long nodeprof then runs. */
void overhead_begin(struct overhead *overhead, struct session *session, uint64_t now);
/* After every flush. */
void overhead_account(struct overhead *overhead, uint64_t now);
/* Says that the thread which drives the session has used this CPU time for the service's own work.
 */
void overhead_exempt(uint64_t cpu_ns);
