/*
 * Counts a heap's live objects by class, and by who holds them.
 *
 * Objects that are reached in the same way, such as the values of one Map, share a path. The paths
 * form a tree that is far smaller than the heap, so every object is counted and none is sampled.
 */
#pragma once

#include "model/census.h"
#include "v8/census/variables.h"

#define MAX_CENSUS_PATHS (1 << 19)

/* Traces the graph from `variables` first. `names` must put its names in the census's. */
int v8_holders_count(struct v8_graph *graph, struct v8_names *names, const v8_variables *variables,
		     struct census *census);
