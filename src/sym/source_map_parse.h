/* The contents of a source map, as ECMA-426 defines them. */
#pragma once

#include "base/error.h"
#include "base/macros.h"
#include "sym/source_map_table.h"

#define MAX_SOURCE_MAP_SIZE (128 * MIB)
#define MAX_SOURCE_MAP_SEGMENTS 16000000
#define MAX_SOURCE_MAP_LINES 4000000
#define MAX_SOURCE_MAP_SOURCES 100000

/*
 * `json` has a NUL at `size`, and is changed. Relative sources are taken from the directory of
 * `location`. With the text of the script, a map that does not fit it gives -ESTALE, and functions
 * get their original names. The message of a failure is a clause.
 */
int source_map_parse(char *json, size_t size, const char *location, const char *generated,
		     struct source_map **map, struct error *error);

/* Resolves `url` against the file `base`. False where that does not fit in `size`. */
bool source_map_resolve(char *out, size_t size, const char *base, const char *url);
