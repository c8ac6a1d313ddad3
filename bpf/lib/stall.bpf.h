/* How a family that sees requests tells the stall recorder who waited. */
#pragma once

#include "lib/core.bpf.h"
#include "stall.h"

/*
 * Call it once for each request whose arrival is known, on the thread that read it. Requests that
 * were ready together with the one that stalls the loop are read before that stall ends, so any
 * long wait is sent, and user space matches it to stalls by time. `stall_ns` is 0 without `stall`.
 */
static __always_inline void report_if_delayed(const struct thread *thread,
					      const struct thread_state *state, uint64_t stall_ns,
					      uint64_t route, uint64_t arrival, uint64_t now)
{
	struct delayed_record delayed;

	if (!stall_ns || (arrival >= state->stall_end && now < arrival + stall_ns / 2))
		return;
	delayed.record = record_of(thread, FAMILY_STALL, RECORD_DELAYED, now);
	delayed.arrival = arrival;
	delayed.route = route;
	send(thread, &delayed, sizeof(delayed));
}
