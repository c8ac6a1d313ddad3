/* From generated JavaScript back to what its author wrote. */
#pragma once

#include "base/error.h"
#include "model/frame.h"
#include "target/target.h"

/* Both from 1. Columns count UTF-16 code units, as V8 and source maps do. */
struct source_position {
	uint32_t line, column;
};

/* A script as V8 is running it. */
struct generated_script {
	const char *path;
	const char *map_url; /* from its sourceMappingURL comment; NULL where it has none */
	uint32_t length;     /* in UTF-16 code units; 0 where unknown */
};

struct source_map;

/*
 * Finds a script's map: inline, at its URL, beside it, or in `directory`, which may be NULL.
 * Returns -ENOENT where nothing suggests that it has one. Any other failure deserves one warning,
 * and `error` has its text.
 */
int source_map_open(const struct target *target, const struct generated_script *script,
		    const char *directory, struct source_map **map, struct error *error);
/* Processes that run the same files share one map, which goes when the last closes it. */
void source_map_close(struct source_map *map);
/* About how many bytes it holds; 0 for NULL. */
size_t source_map_size(const struct source_map *map);

/*
 * Rewrites `frame` to the original name, file and lines, from where V8 says that its function
 * starts and where it is executing (line 0 where unknown). Leaves it where the map does not cover
 * it. The new texts hold until source_map_close().
 */
void source_map_apply(struct source_map *map, struct source_position function,
		      struct source_position executing, struct frame *frame);
