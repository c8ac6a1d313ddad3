/* From the stacks seen during a stall to its cause, its profile and the code to blame. */
#pragma once

#include "events/stall/common_caller.h"
#include "family/family.h"
#include "stall.h"

/* A CPU sample, which has no duration of its own, or a wait. */
typedef VEC(struct loop_wait) sighting_list;

/* What has been learnt of one stall so far. */
struct blame {
	struct table sites;
	struct callers callers;
	uint64_t samples;
	uint64_t counted_until, counted_sleep_ns;
	/* Samples in a row under one callback are a run. */
	uint64_t callback, receiver, run_ns, longest_run_ns, runs;
};

struct verdict {
	enum stall_cause cause;
	uint64_t parts_ns[STALL_CAUSE_COUNT];
	bool saturated;
	uint64_t stack, route; /* 0 where there is none to blame */
	uint64_t seen_ns, blamed_ns;
	/* Where a common caller is blamed: how many frames of `stack` lie inside it. */
	bool blames_caller;
	uint32_t inner_frames;
};

/* What most of a stretch's stacks were doing. */
enum activity {
	ACTIVITY_UNSEEN,
	ACTIVITY_OUTSIDE,   /* native code, outside the loop: setting up or tearing down */
	ACTIVITY_RUNTIME,   /* Node's own code alone, or loading modules */
	ACTIVITY_TOP_LEVEL, /* the application's, outside the loop */
	ACTIVITY_CALLBACK,  /* the application's, under the loop */
	ACTIVITY_COUNT,
};

struct blame blame_new(void);
/* Leaves it as new. */
void blame_reset(struct blame *blame);

/* Adds the part of the stretch that is not yet counted, to `blame` and to the stall profile. */
void blame_count(struct blame *blame, struct tracee *tracee, const struct loop_record *report,
		 const sighting_list *sightings);
struct verdict blame_verdict(const struct blame *blame, const struct loop_record *report,
			     uint64_t stall_ns);

enum activity stretch_activity(struct tracee *tracee, const struct loop_record *report,
			       const sighting_list *sightings);
/* Whether that sleep was in Atomics.wait. */
bool is_atomic_wait(struct tracee *tracee, const struct loop_wait *wait);
