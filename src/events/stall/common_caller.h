/*
 * The function under which a stall's time was spent, for a stall that no one function dominates.
 * Stack ids expire and those of a recording change, so functions are known by hashes of their
 * names.
 */
#pragma once

#include "model/stacks.h"

struct caller {
	uint64_t function;
	uint64_t ns;	       /* in it or below it; recursion counts once */
	uint64_t depth_ns;     /* each time by its depth, for the mean */
	uint64_t stack_id;     /* the latest that holds it */
	uint32_t inner_frames; /* of that stack, inside it */
	uint64_t entry; /* in a dependency: the function by which that stack entered its package */
	uint64_t seen_in; /* the number of the latest stack that holds it */
};

struct callers {
	struct table all; /* of struct caller */
	uint64_t total_ns, stack_count;
};

/* Never 0. */
uint64_t hash_function(const struct frame *frame);

/* Adds `ns` to each function of `stack`. False where one of them found no room. */
bool callers_count(struct callers *callers, const struct stacks *stacks, uint32_t stack,
		   uint64_t stack_id, uint64_t ns);
/* NULL where none holds half of the time. */
const struct caller *callers_find_common(const struct callers *callers);
