/* Executing lines in the two tiers that follow the bytecode: the interpreter and Sparkplug. */
#pragma once

#include "v8/function.h"
#include "v8/tables.h"

/* Fills in the function's bytecode positions, and teaches `heap` how such tables are encoded. */
bool v8_bytecode_read_positions(struct v8_heap *heap, struct v8_function *function);
/* Whether this function can teach that. An async one cannot: its last bytecode has no position. */
bool v8_bytecode_shows_encoding(struct v8_heap *heap, uint64_t shared);
/* For the offset that an interpreted frame holds. False where that is not within the bytecode. */
bool v8_bytecode_position(const struct v8_layout *layout, const struct v8_function *function,
			  uint32_t frame_offset, struct v8_position *position);

/* The Sparkplug code of `shared`, or 0. */
uint64_t v8_baseline_code(struct v8_heap *heap, uint64_t shared);
/* The function's bytecode positions, moved to the offsets of that code. */
bool v8_baseline_read_positions(struct v8_heap *heap, const struct v8_tables *tables,
				const struct v8_function *function, v8_positions *positions);
