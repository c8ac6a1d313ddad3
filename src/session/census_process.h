/*
 * Takes the census of one heap in a process of its own, so that it can run at low priority, can be
 * held to the memory that is free, and is the first that the kernel kills.
 */
#pragma once

#include <stdio.h>

#include "model/census.h"
#include "v8/census/copy.h"

/* Waits until no other census runs on this host. Closing the result lets the next one start. */
int census_wait_for_turn(void);

/*
 * Counts what is alive where it can, and else walks the heap: `census->method` tells which. Only
 * the former writes all of `snapshot`, which may be NULL. -EINTR where a signal came.
 */
int census_take(const struct v8_source *source, const v8_pages *pages, FILE *snapshot,
		struct census *census);

/* The two halves of that, for a process that exists for nothing else. */
/* Holds this process to half of the free memory, and returns how much that is. */
uint64_t census_step_back(void);
int census_take_here(const struct v8_source *source, const v8_pages *pages, uint64_t memory_limit,
		     struct census *census);
