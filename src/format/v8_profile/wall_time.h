/*
 * V8 samples a thread by the clock, whether it runs or waits, and is late when the host is busy. So
 * its profiles are wall time, and a sample weighs the time until the next, as in DevTools.
 */
#pragma once

#include "format/v8_profile/call_tree.h"

#define WALL_EVENT "wall"

struct timed_sample {
	uint64_t time_us;
	uint32_t order; /* in the file */
	bool is_idle;
	struct sample_key key;
};

/* Starts as all zeroes but for `input`. */
struct wall_time {
	struct input *input;
	VEC(struct timed_sample) samples; /* of the thread being read */
	uint64_t busy_count, idle_us;
};

/* A list of samples, and the lists that go with it. */
struct sample_lists {
	const struct json *nodes;	    /* their ids */
	const struct json *deltas, *stamps; /* one of the two */
	const struct json *lines;	    /* or NULL */
};

/* `*clock_us` is what the first delta counts from, and becomes the last sample's time. */
int wall_time_add(struct wall_time *wall, struct call_tree *tree, const struct sample_lists *lists,
		  double *clock_us);
/* Weighs the samples that were added since the last call. Either time is 0 where unknown. */
int wall_time_end_thread(struct wall_time *wall, double start_us, double end_us);
/* Adds the profile, unless `err` is set, and frees `wall`. Returns the first error. */
int wall_time_finish(struct wall_time *wall, int err);
