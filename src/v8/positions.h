/* Source position tables: from an offset in bytecode or machine code to one in a script. */
#pragma once

#include "v8/heap.h"

#define V8_NOT_INLINED (-1)
#define V8_NO_OFFSET UINT32_MAX

struct v8_position {
	uint32_t script_offset; /* or V8_NO_OFFSET */
	int32_t inlining;	/* which inlined call it is in */
};

#define V8_NO_POSITION ((struct v8_position){ V8_NO_OFFSET, V8_NOT_INLINED })

static inline bool v8_same_position(struct v8_position a, struct v8_position b)
{
	return a.script_offset == b.script_offset && a.inlining == b.inlining;
}

struct v8_position_row {
	int32_t code_offset; /* from here to the next row; -1 is the function's entry */
	struct v8_position position;
};

typedef VEC(struct v8_position_row) v8_positions;

/* From V8's packed form. */
struct v8_position v8_position_unpack(uint64_t bits);

/* False unless the table is whole, and keeps within `code_size` bytes and `inlinings` calls. */
bool v8_positions_decode(struct v8_bytes table, unsigned flag_bits, uint32_t code_size,
			 size_t inlinings, v8_positions *positions);

void v8_positions_sort(v8_positions *positions);
/* Puts `position` in force from `code_offset` to the end. False when memory ran out. */
bool v8_positions_set_rest(v8_positions *positions, int32_t code_offset,
			   struct v8_position position);

/* The position in force at `code_offset`. */
struct v8_position v8_positions_find(const v8_positions *positions, uint32_t code_offset);
