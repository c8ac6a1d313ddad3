/*
 * Marks what is reachable in a copy, breadth first, as the collector would: weak references keep
 * nothing, and a WeakMap keeps a value only while something else keeps its key.
 */
#pragma once

#include "v8/census/copy.h"
#include "v8/census/shape.h"

#define V8_TRACE_FAILED UINT32_MAX

struct v8_graph {
	struct v8_copy *copy;
	struct v8_shapes shapes;
	int weak_table_type; /* learnt from the first WeakMap */
};

void v8_graph_init(struct v8_graph *graph, struct v8_copy *copy);
/* False where `word` leads to no object of the copy. */
bool v8_graph_object(struct v8_graph *graph, uint64_t word, struct v8_object *object);
/* By the latest trace. */
bool v8_graph_is_marked(struct v8_graph *graph, uint64_t word);

/* What word `slot` of `object` keeps alive, or 0. A WeakMap's values count, and its keys do not. */
uint64_t v8_graph_reference(struct v8_graph *graph, const struct v8_object *object, size_t slot);

static inline size_t v8_object_slots(const struct v8_object *object)
{
	size_t words = object->size / 8;

	return MIN(words, object->shape.reference_words ?: words);
}

struct v8_arrival {
	uint64_t object;
	uint32_t holder; /* the tag of what it was first reached from */
	uint32_t slot;	 /* in that */
};

struct v8_trace {
	struct v8_graph *graph;
	/* Called once for each object. Returns its tag, or V8_TRACE_FAILED when memory ran out. */
	uint32_t (*reach)(void *context, const struct v8_object *object, uint32_t holder,
			  uint32_t slot);
	void *context;
	uint64_t broken; /* references to a place where the copy has no object */

	VEC(struct v8_arrival) next, current, internal;
	VEC(struct v8_weak_entry {
		uint64_t key;
		struct v8_arrival value;
	})
	weak_entries;
};

/* Set the first three members. Clears the marks of the trace before. */
void v8_trace_begin(struct v8_trace *trace);
/* `word` may be anything. These return 0 or -ENOMEM. */
int v8_trace_add_root(struct v8_trace *trace, uint64_t word, uint32_t tag);
/* Follows the program's own references, and leaves those of V8's internal objects for later. */
int v8_trace_values(struct v8_trace *trace);
int v8_trace_everything(struct v8_trace *trace);
void v8_trace_end(struct v8_trace *trace);
