/* The heaps of one process, as its threads come and go. */
#pragma once

#include "events/memory/heap.h"
#include "events/thread_visit.h"

struct heaps {
	struct thread_visit visit;
	uint64_t platform;    /* Node's, which lists the isolates */
	struct table threads; /* every one, with or without a heap */
	VEC(struct heap *) list;
	uint64_t limit_bytes; /* of its cgroup; 0 for none */
	uint32_t looks;
	uint32_t handle_types; /* a bit for each that it has ever had */

	/* As they were when all gauges were last set. */
	uint64_t completed_at, completed_cpu_ns;
	const char *completed_service;

	/* While the main thread's heap is not found, or any is not recognised. */
	uint32_t failures;
	uint64_t search_due; /* 0 unless another search is wanted */
	struct error failure;
};

int heaps_open(struct heaps *heaps, struct tracee *tracee, const struct bpf_program *iterator,
	       struct error *error);
void heaps_close(struct heaps *heaps);

/* Learns how much each thread has run, drops the heaps of those that ended, and finds new ones. */
void heaps_look(struct heaps *heaps, struct tracee *tracee, uint64_t now);
/* Whether a look is wanted even though the process has not run. */
bool heaps_await_search(const struct heaps *heaps, uint64_t now);
/* Whether the search has failed for longer than a process takes to start. */
bool heaps_are_lost(const struct heaps *heaps);
/* NULL where that thread has none. */
struct heap *heaps_find(const struct heaps *heaps, uint32_t tid);
