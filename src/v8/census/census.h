/* The two ways to take a census of one heap. Both add to an empty `census`. */
#pragma once

#include "model/census.h"
#include "model/heap_graph.h"
#include "v8/census/copy.h"

/* How much memory a copy of these pages, and counting it, can take. */
uint64_t v8_census_memory_needed(const v8_pages *pages);

/* What is alive in the copy, and who holds it. `write`, unless NULL, then gets the whole graph. */
int v8_census_of_copy(struct v8_copy *copy, struct census *census, heap_graph_writer *write,
		      void *context);

/* What is in the heap, dead or alive, without holders. It needs a few megabytes. */
int v8_census_by_walk(const struct v8_source *source, struct census *census);
