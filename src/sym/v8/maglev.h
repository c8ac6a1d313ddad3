/* Inlined frames and lines for Maglev's code in V8 versions that give it no position table. */
#pragma once

#include "sym/v8/code.h"
#include "sym/v8/tables.h"

#define MAX_DEOPT_POINTS 8192

/*
 * Replaces the positions and inlined calls of `code`, whose function is known. `find` must give
 * functions that have their bytecode positions. On failure there are none.
 */
bool v8_maglev_read_positions(struct v8_heap *heap, const struct v8_tables *tables,
			      struct v8_code *code, uint64_t object, v8_function_finder *find,
			      void *context);
