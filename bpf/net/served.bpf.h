/*
 * The histograms of requests served. Every request adds to two, so they are found by index, in
 * arrays that user space has mapped. A route whose place is taken is counted in the tallies
 * instead.
 */
#pragma once

#include "net/call.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, DIRECT_SERIES);
	__type(key, uint32_t);
	__type(value, struct direct_series);
} direct_series SEC(".maps");

static __always_inline void add_duration(struct live_histogram *histogram, uint64_t bucket,
					 uint64_t ns, uint32_t count)
{
	__sync_fetch_and_add(&histogram->counts[at_most(bucket, HISTOGRAM_BUCKETS - 1)], count);
	__sync_fetch_and_add(&histogram->sum_ns, count * ns);
	if (ns >= histogram->max_ns)
		histogram->max_ns = ns + 1;
}

/* Takes `series` if it is free, and counts in the tallies this once in any case. */
static __always_inline void tally_served(struct direct_series *series, uint32_t pid,
					 const struct exchange *exchange, uint64_t outcome,
					 uint64_t ns)
{
	struct tally_key key;

	if (series && !series->claim && !__sync_val_compare_and_swap(&series->claim, 0, pid)) {
		series->pid = pid;
		series->outcome.bits = outcome;
		__sync_lock_test_and_set(&series->route, exchange->route);
	}
	key = by_route(pid, TALLY_SERVED, exchange->route, (union outcome){ outcome });
	count_as(&key, exchange->weight, ns);
	key.type = TALLY_ROUTE_QUEUED;
	count_as(&key, exchange->weight, exchange->queue_ns);
}

GLOBAL_FUNCTION int count_served(struct socket_process *process, const struct exchange *exchange,
				 uint64_t outcome, uint64_t ns)
{
	const struct control *control = get_control();
	struct direct_series *series;
	uint32_t index;

	if (!process || !exchange || !control)
		return 0;
	index = route_mix(exchange->route + process->pid, outcome << 32 | outcome >> 32) %
		DIRECT_SERIES;
	series = bpf_map_lookup_elem(&direct_series, &index);
	if (series && series->claim == process->pid && series->route == exchange->route &&
	    series->outcome.bits == outcome) {
		__sync_fetch_and_add(&series->queued_ns, exchange->weight * exchange->queue_ns);
		add_duration(&series->durations, bucket_search(control->bounds, ns), ns,
			     exchange->weight);
	} else {
		tally_served(series, process->pid, exchange, outcome, ns);
	}
	if (exchange->has_arrival)
		add_duration(&process->queue_times,
			     bucket_search(control->bounds, exchange->queue_ns), exchange->queue_ns,
			     exchange->weight);
	else
		count_drops_of(process->pid, FAMILY_SOCKET, DROP_NO_ARRIVAL, exchange->weight);
	return 0;
}
