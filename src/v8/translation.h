/* A frame translation: the interpreter frames that a point in optimised code stands for. */
#pragma once

#include "v8/heap.h"
#include "v8/tables.h"

#define MAX_TRANSLATED_FRAMES 32

struct v8_translated_frame {
	int32_t bytecode_offset;
	int32_t literal; /* of its SharedFunctionInfo, in the deoptimisation data */
};

/* Of the translation at `offset`, outermost first. Returns how many, or 0 where it is malformed. */
size_t v8_translate(const struct v8_tables *tables, struct v8_bytes translations, uint32_t offset,
		    struct v8_translated_frame frames[MAX_TRANSLATED_FRAMES]);
