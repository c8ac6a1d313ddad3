/* When to search for the lines at which requests hang, and the "stuck" events that say so. */
#pragma once

#include "events/await/stuck_search.h"
#include "family/family.h"

/* Of a session: one search at a time. */
struct stuck_finder {
	struct stuck_search *search;
	struct tracee *tracee;
	struct stuck_pace *pace;
};

/* Of a process. */
struct stuck_pace {
	uint64_t next_at, interval_ns;
};

/* After each flush. `has_unanswered`: the clients of one of its service's routes are giving up. */
void stuck_consider(struct stuck_finder *finder, struct tracee *tracee, struct stuck_pace *pace,
		    bool has_unanswered, uint64_t now);
/* Adds the events of a search of `tracee`, if it is done within `patience_ns`. */
void stuck_collect(struct stuck_finder *finder, const struct tracee *tracee, uint64_t patience_ns);
void stuck_cancel(struct stuck_finder *finder, const struct tracee *tracee);
