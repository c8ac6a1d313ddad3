/* From generated JavaScript back to what its author wrote. */
#pragma once

#include "base/error.h"
#include "sym/source_map_sharing.h"
#include "target/target.h"

/* A script as V8 is running it. */
struct generated_script {
	const char *path;
	const char *map_url; /* from its sourceMappingURL comment; NULL where it has none */
	uint32_t length;     /* in UTF-16 code units; 0 where unknown */
};

/*
 * Finds a script's map: inline, at its URL, beside it, or in `directory`, which may be NULL.
 * Returns -ENOENT where nothing suggests that it has one. Any other failure deserves one warning,
 * and `error` has its text. The caller ends its use with source_map_close().
 */
int source_map_open(const struct target *target, const struct generated_script *script,
		    const char *directory, struct source_map **map, struct error *error);
