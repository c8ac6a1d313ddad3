/* A script: its path, and where its lines start. */
#pragma once

#include "sym/source_map.h"
#include "v8/heap.h"

#define MAX_SCRIPT_LENGTH (256 * MIB)
#define MAX_SCRIPT_LINES (4 * MIB)
#define MAX_MAP_URL_LENGTH (64 * MIB)

/* The file of code that has none. */
#define FILE_EVAL "<eval>"

struct v8_script {
	uint64_t address; /* when last seen */
	char *path;
	uint32_t length;
	int32_t line_offset, column_offset;
	VEC(uint32_t) line_starts;  /* empty where the source is too long, or cannot be read */
	uint64_t shared_lines_hash; /* 0 unless other scripts may use the same `line_starts` */
	struct source_map *map;	    /* or NULL */
	bool is_used;
};

/* 0 unless `object` is a script. */
uint32_t v8_script_id(struct v8_heap *heap, uint64_t object);

/* NULL where it cannot be read. */
struct v8_script *v8_script_read(struct v8_heap *heap, uint64_t object);
void v8_script_free(struct v8_script *script);
size_t v8_script_size(const struct v8_script *script);

/* Whether `object` is known to be another script than this. */
bool v8_script_differs(struct v8_heap *heap, const struct v8_script *script, uint64_t object);
/* From its sourceMappingURL comment, or NULL. The caller frees it. */
char *v8_script_map_url(struct v8_heap *heap, const struct v8_script *script);

/* Line 0 where unknown. */
struct source_position v8_script_position(const struct v8_script *script, uint32_t offset);
