/*
 * What has been read of one process: scripts and functions by their identity, code by its address.
 *
 * Whenever it has grown by V8_CACHE_GROWTH, what was not used since the time before is dropped. So
 * it stays flat under endless compilation, and what is hot is never read twice.
 */
#pragma once

#include "base/table.h"
#include "v8/code.h"

#define V8_CACHE_GROWTH (2 * MIB)
/* Past this even what is in use is dropped. */
#define MAX_V8_CACHE_SIZE (64 * MIB)

/* Gives scripts their source maps. */
struct v8_map_source {
	struct source_map *(*open)(void *context, const struct generated_script *script);
	void *context;
};

struct v8_cached_code {
	uint64_t start;
	struct v8_code *code;
};

struct v8_cache {
	struct v8_heap *heap;
	struct v8_map_source maps; /* may be empty */
	struct table scripts, functions;
	VEC(struct v8_cached_code) codes; /* by address; none overlap */
	size_t growth;			  /* in bytes, since the last sweep */
	bool is_stale;			  /* a new thread has an old one's id */
};

void v8_cache_init(struct v8_cache *cache, struct v8_heap *heap, struct v8_map_source maps);
void v8_cache_free(struct v8_cache *cache);
/* The only call that frees scripts and functions. */
void v8_cache_trim(struct v8_cache *cache);
size_t v8_cache_size(const struct v8_cache *cache);

/*
 * The function `id` of the isolate on thread `tid`, which was at `shared` a moment ago. NULL where
 * it is new and can no longer be read.
 */
struct v8_function *v8_cache_function(struct v8_cache *cache, uint32_t tid,
				      struct v8_function_id id, uint64_t shared);

struct v8_code *v8_cache_code_at(const struct v8_cache *cache, uint64_t address);
/* Takes `code`, and drops any that it overlaps. NULL when memory ran out. */
struct v8_code *v8_cache_add_code(struct v8_cache *cache, struct v8_code *code);
void v8_cache_drop_code(struct v8_cache *cache, struct v8_code *code);
