/*
 * How full a heap is, as v8.getHeapSpaceStatistics() would say. V8 keeps running totals, so a
 * reading does not grow with the heap. Like the spaces, the totals are found by their shape.
 */
#pragma once

#include "v8/isolate.h"

#define MAX_USAGE_SPACES 8

struct v8_space_usage {
	const char *name; /* as prom-client labels it: "old", "new_large_object" */
	uint64_t total, used, available;
};

struct v8_usage {
	struct v8_epoch epoch;
	struct v8_space_usage spaces[MAX_USAGE_SPACES]; /* "new" is the first */
	size_t space_count;
	uint64_t total, used;
	uint64_t old_used, old_limit; /* all but the young spaces; the limit is 0 where unknown */
	uint64_t external;	      /* likewise */
};

struct v8_space_kind;

/* Where one heap keeps its totals. Addresses are 0 where they were not found. */
struct v8_meter {
	struct v8_isolate isolate;
	struct v8_spaces spaces; /* in the order of their ids */
	const struct v8_space_kind *kinds;
	uint32_t size, free_list; /* offsets in a space of ordinary pages */
	uint64_t young_capacity, old_limit, external;
	/* Where the thread notes the room that it has taken and not yet filled. */
	uint64_t isolate_areas, allocators;
};

/* -ENOTSUP where a check fails, which `error` names. A collection in progress can cause that. */
int v8_meter_derive(struct v8_heap *reader, const struct v8_isolate *isolate,
		    struct v8_meter *meter, struct error *error);

/* -EBUSY during a collection, and -EAGAIN where the totals changed under the reading. */
int v8_usage_read(struct memory *memory, const struct v8_meter *meter, struct v8_usage *usage);
/* That part alone, or 0. */
uint64_t v8_external_read(struct memory *memory, const struct v8_meter *meter);
