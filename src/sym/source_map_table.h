/* What is kept of a source map: twelve bytes a segment, its files, and its renamed functions. */
#pragma once

#include "base/strings.h"
#include "base/table.h"
#include "base/vec.h"
#include "model/frame.h"
#include "sym/source_position.h"

#define SOURCE_BITS 17 /* sources are the first strings */
#define MAX_KEPT_COLUMN ((1U << (32 - SOURCE_BITS)) - 1)

struct map_segment {
	uint32_t generated_column;
	uint32_t line;
	uint32_t source : SOURCE_BITS;	    /* a string; 0 where the code has no source */
	uint32_t column : 32 - SOURCE_BITS; /* 0 where it does not fit */
};

/* Where V8 says that a function starts, and the name that it gives it. */
struct generated_function {
	struct source_position start;
	uint64_t name_hash; /* ANY_NAME where the original text says which function it is */
};

#define ANY_NAME 0

struct renamed_function {
	struct generated_function key;
	const char *original_name;
	struct map_segment definition; /* only with ANY_NAME */
};

/* It leaves out the device, which differs between containers that have one image. */
struct file_version {
	uint64_t inode, size, modified_ns, content_hash;
};

/* All that a parsed map depends on. What was not read from a file is 0, but for its hash. */
struct source_map_origin {
	struct file_version map, script;
	uint64_t location_hash;
	uint64_t pid; /* only where neither came from a file */
};

struct source_map {
	struct strings strings;
	VEC(struct map_segment) segments;
	VEC(uint32_t) line_starts; /* each generated line's first segment */
	struct table renamed;	   /* of struct renamed_function */

	struct source_map_origin origin;
	uint32_t users; /* 0 unless it is shared */
};

/* Accepts NULL. */
void source_map_free(struct source_map *map);
/* About how many bytes it holds; 0 for NULL. */
size_t source_map_size(const struct source_map *map);

/*
 * Rewrites `frame` to the original name, file and lines, from where V8 says that its function
 * starts and where it is executing (line 0 where unknown). Leaves it where the map does not cover
 * it. The new texts hold as long as the map.
 */
void source_map_apply(struct source_map *map, struct source_position function,
		      struct source_position executing, struct frame *frame);

/* One past the last segment of a generated line, which counts from 1. */
static inline size_t source_map_line_end(const struct source_map *map, size_t line)
{
	return line < map->line_starts.count ? map->line_starts.items[line] : map->segments.count;
}
