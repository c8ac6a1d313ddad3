/*
 * Counting in the kernel: counters, histograms and stacks, all in one kind of map.
 *
 * There are two halves. Programs write to one while user space empties the other, and they
 * announce themselves in control->writers, so that user space knows when a half it has retired is
 * quiet. Nothing is lost between a read and a delete, and no series outlives a drain in the kernel.
 */
#pragma once

#include "lib/core.bpf.h"

struct tally_map {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct tally_key);
	__type(value, struct tally);
} tallies_0 SEC(".maps"), tallies_1 SEC(".maps");

#define TALLY_KEY(thread, family, type, ...)                                                       \
	(&(struct tally_key){ (thread)->pid, family, type, 0, { __VA_ARGS__ } })

static __always_inline bool add_to(void *map, const struct tally_key *key, const struct tally *more)
{
	struct tally *tally = bpf_map_lookup_elem(map, key);

	if (!tally) {
		if (!bpf_map_update_elem(map, key, more, BPF_NOEXIST))
			return true;
		tally = bpf_map_lookup_elem(map, key); /* another CPU was first, or it is full */
		if (!tally)
			return false;
	}
	__sync_fetch_and_add(&tally->count, more->count);
	__sync_fetch_and_add(&tally->sum, more->sum);
	/* A race here is between two values of one bucket, so either is close enough. */
	if (more->max > tally->max)
		tally->max = more->max;
	return true;
}

/*
 * Returns the half that it wrote to, or -1 when that is full. It is global so that the verifier
 * checks it once, not once for each call.
 */
GLOBAL_FUNCTION int write_tally(const struct tally_key *key, const struct tally *more)
{
	struct control *control = get_control();
	struct tally_key own_key;
	struct tally own_more;
	uint64_t *writers;
	uint32_t half;
	bool added;

	if (!control || !key || !more)
		return -1;
	/* Linux 6.1 takes no argument of a global function as a map's key or value. */
	own_key = *key;
	own_more = *more;
	writers = control->writers[bpf_get_smp_processor_id() % WRITER_LANES].count;
	half = READ_ONCE(control->half) & 1;
	__sync_fetch_and_add(&writers[half], 1);
	if ((READ_ONCE(control->half) & 1) != half) {
		__sync_fetch_and_add(&writers[half ^ 1], 1);
		__sync_fetch_and_add(&writers[half], -1);
		half ^= 1;
	}
	added = half ? add_to(&tallies_1, &own_key, &own_more)
		     : add_to(&tallies_0, &own_key, &own_more);
	__sync_fetch_and_add(&writers[half], -1);
	return added ? half : -1;
}

GLOBAL_FUNCTION int duration_bucket(uint64_t ns)
{
	struct control *control = get_control();

	return control ? bucket_search(control->bounds, ns) : 0;
}

/* Counts one more, and adds `amount` to the sum. */
static __always_inline void tally(const struct thread *thread, const struct tally_key *key,
				  uint64_t amount)
{
	if (write_tally(key, &(struct tally){ 1, amount, 0 }) < 0)
		count_drop(thread, FAMILY_CORE, DROP_TALLIES_FULL);
}

/* Adds to a histogram. */
static __always_inline void tally_duration(const struct thread *thread, struct tally_key *key,
					   uint64_t ns)
{
	key->bucket = duration_bucket(ns);
	if (write_tally(key, &(struct tally){ 1, ns, ns }) < 0)
		count_drop(thread, FAMILY_CORE, DROP_TALLIES_FULL);
}

/* Adds to the profile of the event in `slot`. Returns as write_tally() does. Stack 0 is a lost one.
 */
static __always_inline int tally_stack(const struct thread *thread, uint64_t slot, uint64_t stack,
				       uint64_t route, uint64_t weight)
{
	int half = -1;

	if (stack)
		half = write_tally(TALLY_KEY(thread, FAMILY_CORE, TALLY_STACK, stack, route,
					     slot << 32 | thread->tid),
				   &(struct tally){ 1, weight, 0 });
	if (half < 0)
		__sync_fetch_and_add(&thread->process->lost_stacks, 1);
	return half;
}
