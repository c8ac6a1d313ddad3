#include "v8/cache.h"

#include <string.h>

/* Of a table's entry and two allocations. */
#define ENTRY_OVERHEAD 64

/* Each isolate numbers its scripts from 1, and Node runs one isolate on a thread. */
struct script_entry {
	struct script_key {
		uint32_t tid, id;
	} key;
	struct v8_script *script;
};

struct function_entry {
	struct function_key {
		uint32_t tid;
		struct v8_function_id id;
	} key;
	struct v8_function *function;
};

void v8_cache_init(struct v8_cache *cache, struct v8_heap *heap, struct v8_map_source maps)
{
	*cache = (struct v8_cache){ heap, maps, TABLE_OF(struct script_entry, key),
				    TABLE_OF(struct function_entry, key) };
}

static size_t function_size(const struct v8_function *function)
{
	return ENTRY_OVERHEAD + sizeof(*function) + strlen(function->name) +
	       function->bytecode_positions.capacity * sizeof(struct v8_position_row);
}

size_t v8_cache_size(const struct v8_cache *cache)
{
	size_t size = 0;

	table_for_each(struct script_entry, entry, &cache->scripts)
		size += v8_script_size(entry->script);
	table_for_each(struct function_entry, entry, &cache->functions)
		size += function_size(entry->function);
	vec_for_each(entry, &cache->codes)
		size += v8_code_size(entry->code);
	return size;
}

/* Each of these three marks what the survivors need, and leaves the survivors unmarked. */
static void sweep_codes(struct v8_cache *cache, bool keep_used)
{
	size_t kept = 0;

	vec_for_each(entry, &cache->codes) {
		struct v8_code *code = entry->code;

		if (!keep_used || !code->is_used) {
			v8_code_free(code);
			continue;
		}
		code->is_used = false;
		if (code->function)
			code->function->is_used = true;
		vec_for_each(inlining, &code->inlinings)
			if (inlining->function)
				inlining->function->is_used = true;
		cache->codes.items[kept++] = *entry;
	}
	cache->codes.count = kept;
}

static void sweep_functions(struct v8_cache *cache, bool keep_used)
{
	for (uint32_t i = cache->functions.count; i--;) {
		struct function_entry *entry = table_at(&cache->functions, i);

		if (keep_used && entry->function->is_used) {
			entry->function->is_used = false;
			entry->function->script->is_used = true;
			continue;
		}
		v8_function_free(entry->function);
		table_remove(&cache->functions, entry);
	}
}

static void sweep_scripts(struct v8_cache *cache, bool keep_used)
{
	for (uint32_t i = cache->scripts.count; i--;) {
		struct script_entry *entry = table_at(&cache->scripts, i);

		if (keep_used && entry->script->is_used) {
			entry->script->is_used = false;
			continue;
		}
		if (entry->script->map)
			source_map_close(entry->script->map);
		v8_script_free(entry->script);
		table_remove(&cache->scripts, entry);
	}
}

static void sweep(struct v8_cache *cache, bool keep_used)
{
	sweep_codes(cache, keep_used);
	sweep_functions(cache, keep_used);
	sweep_scripts(cache, keep_used);
	cache->growth = 0;
	cache->is_stale = false;
}

void v8_cache_free(struct v8_cache *cache)
{
	sweep(cache, false);
	vec_free(&cache->codes);
	table_free(&cache->functions);
	table_free(&cache->scripts);
}

void v8_cache_trim(struct v8_cache *cache)
{
	if (cache->is_stale || cache->growth >= V8_CACHE_GROWTH)
		sweep(cache, !cache->is_stale && v8_cache_size(cache) < MAX_V8_CACHE_SIZE);
}

static void open_map(struct v8_cache *cache, struct v8_script *script)
{
	char *url;

	if (!cache->maps.open)
		return;
	url = v8_script_map_url(cache->heap, script);
	script->map =
		cache->maps.open(cache->maps.context,
				 &(struct generated_script){ script->path, url, script->length });
	free(url);
	/* One large map must not bring on a sweep by itself, or two could evict each other for
	 * ever. */
	if (script->map)
		cache->growth += MIN(source_map_size(script->map), V8_CACHE_GROWTH / 16);
}

static struct v8_script *get_script(struct v8_cache *cache, struct script_key key, uint64_t object)
{
	struct script_entry *entry = table_find(&cache->scripts, &key);
	struct v8_script *script;

	if (entry) {
		script = entry->script;
		if (script->address != object && v8_script_differs(cache->heap, script, object)) {
			cache->is_stale = true;
			return NULL;
		}
		script->address = object;
		return script;
	}
	script = v8_script_read(cache->heap, object);
	entry = script ? table_get(&cache->scripts, &key) : NULL;
	if (!entry) {
		if (script)
			v8_script_free(script);
		return NULL;
	}
	entry->script = script;
	cache->growth += ENTRY_OVERHEAD + v8_script_size(script);
	open_map(cache, script);
	return script;
}

/*
 * Where the function is now. Its script lists it, which both proves the layout right and finds one
 * that has moved: its old copy, or an earlier sample, may still lead to the script.
 */
static uint64_t locate(struct v8_cache *cache, struct function_key key, uint64_t shared)
{
	struct v8_heap *heap = cache->heap;
	uint64_t listed = v8_shared_in_script(heap, v8_shared_script(heap, shared), key.id);
	const struct script_entry *entry;

	if (listed)
		return listed;
	entry = table_find(&cache->scripts, &(struct script_key){ key.tid, key.id.script });
	return entry ? v8_shared_in_script(heap, entry->script->address, key.id) : 0;
}

static struct v8_function *add_function(struct v8_cache *cache, struct function_key key,
					uint64_t shared, struct v8_script *script)
{
	struct v8_function *function = v8_function_read(cache->heap, shared, script);
	struct function_entry *entry;

	if (!function)
		return NULL;
	entry = v8_same_id(function->id, key.id) ? table_get(&cache->functions, &key) : NULL;
	if (!entry) {
		v8_function_free(function);
		return NULL;
	}
	entry->function = function;
	cache->growth += function_size(function);
	return function;
}

static struct v8_function *read_function(struct v8_cache *cache, struct function_key key,
					 uint64_t shared, struct v8_function *known)
{
	struct v8_heap *heap = cache->heap;
	struct v8_script *script;

	shared = locate(cache, key, shared);
	if (!shared)
		return known;
	script = get_script(cache, (struct script_key){ key.tid, key.id.script },
			    v8_shared_script(heap, shared));
	if (!script)
		return NULL;
	if (!known)
		return add_function(cache, key, shared, script);
	known->address = shared;
	return known;
}

struct v8_function *v8_cache_function(struct v8_cache *cache, uint32_t tid,
				      struct v8_function_id id, uint64_t shared)
{
	struct function_key key = { tid, id };
	const struct function_entry *entry;
	struct v8_function *function;

	/* In old versions a debugger hides the script from BPF. */
	if (!id.script) {
		v8_heap_refresh(cache->heap);
		key.id = v8_shared_id(cache->heap, shared);
		if (!key.id.script || key.id.literal != id.literal)
			return NULL;
	}
	entry = table_find(&cache->functions, &key);
	function = entry ? entry->function : NULL;
	if (!function || function->address != shared) {
		v8_heap_refresh(cache->heap);
		function = read_function(cache, key, shared, function);
	}
	if (function)
		function->is_used = true;
	return function;
}

/* How many start at or before `address`. */
static size_t codes_up_to(const struct v8_cache *cache, uint64_t address)
{
	const struct v8_cached_code *codes = cache->codes.items;
	size_t index = 0;

	if (!cache->codes.count || codes[0].start > address)
		return 0;
	for (size_t count = cache->codes.count; count > 1; count -= count / 2)
		index += codes[index + count / 2].start <= address ? count / 2 : 0;
	return index + 1;
}

struct v8_code *v8_cache_code_at(const struct v8_cache *cache, uint64_t address)
{
	size_t count = codes_up_to(cache, address);
	struct v8_code *code = count ? cache->codes.items[count - 1].code : NULL;

	return code && address - code->start < code->size ? code : NULL;
}

void v8_cache_drop_code(struct v8_cache *cache, struct v8_code *code)
{
	size_t after = codes_up_to(cache, code->start);
	struct v8_cached_code *next = &cache->codes.items[after];

	memmove(next - 1, next, (cache->codes.count - after) * sizeof(*next));
	cache->codes.count--;
	v8_code_free(code);
}

struct v8_code *v8_cache_add_code(struct v8_cache *cache, struct v8_code *code)
{
	struct v8_cached_code *place;
	size_t before;

	while ((before = codes_up_to(cache, code->start + code->size - 1))) {
		struct v8_code *other = cache->codes.items[before - 1].code;

		if (other->start + other->size <= code->start)
			break;
		v8_cache_drop_code(cache, other);
	}
	if (!vec_reserve(&cache->codes, cache->codes.count + 1)) {
		v8_code_free(code);
		return NULL;
	}
	place = &cache->codes.items[before];
	memmove(place + 1, place, (cache->codes.count++ - before) * sizeof(*place));
	*place = (struct v8_cached_code){ code->start, code };
	cache->growth += ENTRY_OVERHEAD + v8_code_size(code);
	return code;
}
