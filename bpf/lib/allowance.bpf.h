/* Charging a hook's allowance. */
#pragma once

#include "allowance.h"
#include "lib/core.bpf.h"

/* As send(), for what cannot wait for user space's next look at the ring. */
static __always_inline bool send_at_once(const struct thread *thread, void *record, uint64_t size)
{
	if (!bpf_ringbuf_output(&ring, record, size, BPF_RB_FORCE_WAKEUP))
		return true;
	count_drop(thread, FAMILY_CORE, DROP_RING_FULL);
	return false;
}

/* Sends `overdrawn` once the burst is spent. Threads may race here, and then pay a little less. */
static __always_inline void allowance_charge(struct allowance *allowance,
					     const struct thread *thread, struct record overdrawn,
					     uint64_t cost_ns)
{
	uint64_t debt = READ_ONCE(allowance->repaid_at), now = overdrawn.time;

	debt = (debt > now ? debt - now : 0) + cost_ns * allowance->divisor;
	allowance->repaid_at = now + debt;
	if (debt > allowance->burst_ns * allowance->divisor && !allowance->is_overdrawn)
		allowance->is_overdrawn = send_at_once(thread, &overdrawn, sizeof(overdrawn));
}
