/*
 * Finds the isolates of a Node process: the main thread's and each worker's. It only reads, so it
 * works as well in a process that is idle or stopped.
 */
#pragma once

#include <sys/types.h>

#include "v8/spaces.h"

/* Node's platform has every isolate in a hash table. All versions export it. */
#define NODE_PLATFORM_SYMBOL "_ZN4node11per_process11v8_platformE"
#define MAX_ISOLATES 1024

struct v8_isolate {
	uint64_t address;
	uint64_t heap;		 /* embedded in it, after the roots */
	uint64_t stack_limit;	 /* where JavaScript overflows its thread's stack */
	uint64_t global_handles; /* their NodeSpace; 0 where it was not recognised */
	uint64_t loop;		 /* its uv_loop_t; 0 where it was not found */
};

typedef VEC(struct v8_isolate) v8_isolates;

/* Appends, in no order. An isolate whose heap is not set up yet is left out. */
int v8_isolates_find(struct v8_heap *reader, uint64_t platform, v8_isolates *isolates);

typedef VEC(uint64_t) v8_words;

/* Replaces `words` with those at [start, end). */
int v8_words_read(struct memory *memory, uint64_t start, uint64_t end, v8_words *words);

/* Whether the word below a frame pointer marks a call from native code to JavaScript. */
static inline bool v8_is_entry_marker(uint64_t word)
{
	return word == 2 || word == 4;
}

/*
 * While JavaScript runs, the isolate points at the frame through which it was first entered.
 * Returns that frame of the stack at [start, end), or 0. `isolate_words` are those before its heap.
 */
uint64_t v8_entry_frame(struct memory *memory, const v8_words *isolate_words, uint64_t start,
			uint64_t end);

/* Appends the objects that native code keeps alive. -EAGAIN where their list changed meanwhile. */
int v8_isolate_strong_handles(struct memory *memory, const struct v8_isolate *isolate,
			      v8_words *objects);
