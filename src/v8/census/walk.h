/*
 * Reads a heap's pages one at a time, and steps from each object to the next. That takes next to no
 * memory, but it meets the dead as well as the living.
 */
#pragma once

#include "v8/census/copy.h"
#include "v8/census/shape.h"

struct v8_walk {
	const struct v8_source *source;
	struct v8_shapes *shapes; /* that read the live process */
	/* Of a large object, only the first 256 KiB are in `words`. Non-zero ends the walk. */
	int (*visit)(void *context, const struct v8_object *object);
	void *context;
	/* Set where a collection moved objects meanwhile: some were then met twice, or not at all.
	 */
	bool met_scavenge, met_major_collection;
};

/* -EAGAIN where collections did not even leave time to list the pages. */
int v8_walk(struct v8_walk *walk);
