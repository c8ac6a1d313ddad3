#include "v8/script.h"

#include <limits.h>
#include <string.h>

#include "base/hash.h"
#include "base/table.h"
#include "base/url.h"
#include "v8/string.h"

#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029
/* A bundle's table of lines is large, and the same in every process and thread that runs it. */
#define FEWEST_LINES_SHARED 4096

struct shared_lines {
	uint64_t hash;
	uint32_t *starts;
	size_t count, users;
};

static struct table shared_lines = { .key_size = sizeof(uint64_t),
				     .entry_size = sizeof(struct shared_lines) };

uint32_t v8_script_id(struct v8_heap *heap, uint64_t object)
{
	uint64_t id = v8_field(heap, object, heap->layout->script.id);

	return v8_type(heap, object) == heap->layout->type.script && v8_is_smi(id) ? v8_smi(id) : 0;
}

static char *read_path(struct v8_heap *heap, uint64_t object)
{
	uint64_t name = v8_field(heap, object, heap->layout->script.name);
	char *path;

	/* Not even `undefined`: it has just been moved. */
	if (v8_is_pointer(name) && v8_type(heap, name) < 0)
		return NULL;
	if (!v8_string_length(heap, name))
		name = v8_field(heap, object, heap->layout->script.source_url);
	if (!v8_string_length(heap, name))
		return strdup(FILE_EVAL);
	path = v8_string_text(heap, name, PATH_MAX);
	if (path)
		url_to_path(path);
	return path;
}

struct line_scan {
	struct v8_script *script;
	uint32_t offset;
	uint32_t after_return; /* the offset after the latest carriage return */
};

static bool find_lines(const uint16_t *units, size_t count, void *context)
{
	struct line_scan *scan = context;
	__typeof__(&scan->script->line_starts) starts = &scan->script->line_starts;

	for (size_t i = 0; i < count; i++) {
		uint32_t unit = units[i], next = scan->offset + i + 1;

		if (unit != '\n' && unit != '\r' && unit != LINE_SEPARATOR &&
		    unit != PARAGRAPH_SEPARATOR)
			continue;
		if (unit == '\n' && next > 1 && scan->after_return == next - 1)
			starts->count--;
		if (unit == '\r')
			scan->after_return = next;
		if (starts->count >= MAX_SCRIPT_LINES || !vec_push(starts, next))
			return false;
	}
	scan->offset += count;
	return true;
}

/* Where memory is short, or two tables have one hash, the script keeps its own. */
static void share_lines(struct v8_script *script)
{
	size_t count = script->line_starts.count, size = count * sizeof(uint32_t);
	uint32_t *starts = script->line_starts.items;
	struct shared_lines *shared;

	if (count < FEWEST_LINES_SHARED ||
	    !(shared = table_get(&shared_lines, &(uint64_t){ hash_bytes(starts, size) | 1 })))
		return;
	if (!shared->users) {
		shared->starts = starts;
		shared->count = count;
	} else if (shared->count == count && memcmp(shared->starts, starts, size) == 0) {
		free(starts);
		script->line_starts.items = shared->starts;
	} else {
		return;
	}
	shared->users++;
	script->shared_lines_hash = shared->hash;
}

static void release_lines(struct v8_script *script)
{
	struct shared_lines *shared = table_find(&shared_lines, &script->shared_lines_hash);

	if (shared && --shared->users)
		return;
	if (shared)
		table_remove(&shared_lines, shared);
	vec_free(&script->line_starts);
}

/* False where it is worth trying again. */
static bool read_lines(struct v8_heap *heap, struct v8_script *script, uint64_t source)
{
	bool is_too_long = script->length > MAX_SCRIPT_LENGTH;

	if (!is_too_long && vec_push(&script->line_starts, 0) &&
	    v8_string_visit(heap, source, script->length, find_lines,
			    &(struct line_scan){ script }))
		return true;
	is_too_long |= script->line_starts.count >= MAX_SCRIPT_LINES;
	vec_free(&script->line_starts);
	v8_heap_refresh(heap);
	return is_too_long ||
	       (v8_type(heap, source) >= 0 &&
		v8_field(heap, script->address, heap->layout->script.source) == source);
}

struct v8_script *v8_script_read(struct v8_heap *heap, uint64_t object)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t source = v8_field(heap, object, layout->script.source);
	struct v8_script *script = calloc(1, sizeof(*script));

	if (!script)
		return NULL;
	script->address = object;
	script->line_offset = v8_smi(v8_field(heap, object, layout->script.line_offset));
	script->column_offset = v8_smi(v8_field(heap, object, layout->script.column_offset));
	script->length = v8_string_length(heap, source);
	script->path = read_path(heap, object);
	if (script->path && read_lines(heap, script, source)) {
		share_lines(script);
		return script;
	}
	v8_script_free(script);
	return NULL;
}

void v8_script_free(struct v8_script *script)
{
	release_lines(script);
	free(script->path);
	free(script);
}

size_t v8_script_size(const struct v8_script *script)
{
	return sizeof(*script) + strlen(script->path) +
	       script->line_starts.count * sizeof(uint32_t);
}

bool v8_script_differs(struct v8_heap *heap, const struct v8_script *script, uint64_t object)
{
	uint32_t length =
		v8_string_length(heap, v8_field(heap, object, heap->layout->script.source));
	char *path = read_path(heap, object);
	bool differs =
		(length && length != script->length) || (path && strcmp(path, script->path) != 0);

	free(path);
	return differs;
}

char *v8_script_map_url(struct v8_heap *heap, const struct v8_script *script)
{
	uint64_t url = v8_field(heap, script->address, heap->layout->script.map_url);

	return v8_string_length(heap, url) ? v8_string_text(heap, url, MAX_MAP_URL_LENGTH) : NULL;
}

struct source_position v8_script_position(const struct v8_script *script, uint32_t offset)
{
	const uint32_t *starts = script->line_starts.items;
	size_t index = 0;
	int64_t line, column;

	if (!script->line_starts.count || offset > script->length)
		return (struct source_position){};
	for (size_t count = script->line_starts.count; count > 1; count -= count / 2)
		index += starts[index + count / 2] <= offset ? count / 2 : 0;
	line = (int64_t)index + 1 + script->line_offset;
	column = (int64_t)offset - starts[index] + 1 + (index ? 0 : script->column_offset);
	return (struct source_position){ MAX(line, 1), MAX(column, 1) };
}
