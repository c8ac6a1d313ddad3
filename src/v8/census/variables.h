/*
 * The variables that exist once: those of modules, of functions that were called once, and of the
 * global object. A path to an object ends at the nearest of them.
 */
#pragma once

#include "v8/census/names.h"
#include "v8/census/trace.h"

#define MAX_CENSUS_VARIABLES (1 << 20)

struct v8_variable {
	uint64_t value;
	uint32_t name, file; /* no file for a global one */
	uint32_t rank;	     /* among equally near ones, the lowest tells the user most */
};

typedef VEC(struct v8_variable) v8_variables;

/*
 * Traces the whole graph to see which scopes have one live context, and teaches `names` the
 * program's vocabulary. The variables come in the order of their rank.
 */
int v8_variables_find(struct v8_graph *graph, struct v8_names *names, v8_variables *variables);
