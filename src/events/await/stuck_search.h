/*
 * Finds where the requests of one process are stuck, on a thread of its own, so that samples are
 * not held up. It walks each heap as `dump` does, twice: a call is stuck if both walks find it at
 * one await.
 */
#pragma once

#include "v8/process.h"

#define MAX_STUCK_FRAMES 16
#define MAX_STUCK_GROUPS 256

struct stuck_group {
	struct stuck_key {
		const char *method, *route;
		uint64_t isolate;
		struct v8_frame frames[MAX_STUCK_FRAMES]; /* innermost first; kind 0 ends them */
	} key;
	uint64_t count;
};

struct stuck_search;

/* Its arguments must outlive it. Returns a negative errno where its heap cannot be read. */
int stuck_search_start(struct target *target, const char *const *route_patterns, size_t count,
		       struct stuck_search **started, struct error *error);
/* Returns whether it is done, after waiting at most that long. */
bool stuck_search_wait(struct stuck_search *search, uint64_t patience_ns);

struct stuck_result {
	struct table groups; /* of struct stuck_group */
	uint64_t left_out;   /* calls, for lack of room */
	uint64_t cpu_ns;     /* that it took */
	int err;
};

/* Once it is done. It holds as long as the search. */
const struct stuck_result *stuck_search_result(const struct stuck_search *search);
/* Cancels it if need be. */
void stuck_search_free(struct stuck_search *search);
