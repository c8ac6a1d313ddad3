/* What is kept of a source map: twelve bytes a segment, its files, and its renamed functions. */
#pragma once

#include "base/strings.h"
#include "base/vec.h"
#include "sym/source_map.h"

#define SOURCE_BITS 17 /* sources are the first strings */
#define MAX_KEPT_COLUMN ((1U << (32 - SOURCE_BITS)) - 1)

struct segment {
	uint32_t generated_column;
	uint32_t line;
	uint32_t source : SOURCE_BITS;	    /* a string; 0 where the code has no source */
	uint32_t column : 32 - SOURCE_BITS; /* 0 where it does not fit */
};

struct source_map {
	struct strings strings;
	VEC(struct segment) segments;
	VEC(uint32_t) line_starts; /* each generated line's first segment */
	struct table renamed;	   /* of struct renamed_function */
};

/* One past the last segment of a generated line, which counts from 1. */
static inline size_t source_map_line_end(const struct source_map *map, size_t line)
{
	return line < map->line_starts.count ? map->line_starts.items[line] : map->segments.count;
}
