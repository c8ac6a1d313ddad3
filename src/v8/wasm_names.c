#include "v8/wasm_names.h"

#include <stdio.h>
#include <string.h>

#include "v8/function.h"

#define MAGIC "\0asm\1\0\0\0"
#define MAGIC_SIZE 8
#define MAX_SECTIONS 256
#define NAME_SECTION "\4name"
#define FUNCTION_NAMES 1

enum {
	SECTION_CUSTOM = 0,
	SECTION_IMPORT = 2,
	SECTION_FUNCTION = 3,
	SECTION_EXPORT = 7
};
enum {
	EXTERN_FUNCTION,
	EXTERN_TABLE,
	EXTERN_MEMORY,
	EXTERN_GLOBAL,
	EXTERN_TAG
};
enum {
	TYPE_NULLABLE_REFERENCE = 0x63,
	TYPE_REFERENCE = 0x64
};
enum {
	LIMITS_HAS_MAXIMUM = 1
};
enum {
	RANK_NAME_SECTION,
	RANK_EXPORT
};

/* Once it has failed, it gives zeroes. */
struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

static uint64_t take_number(struct cursor *cursor)
{
	uint64_t number = 0;

	cursor->failed = cursor->failed || !v8_take_varint(&cursor->at, cursor->end, &number);
	return cursor->failed ? 0 : number;
}

/* A length, and that many bytes. */
static struct cursor take_bytes(struct cursor *cursor)
{
	uint64_t size = take_number(cursor);

	cursor->failed |= size > (size_t)(cursor->end - cursor->at);
	if (cursor->failed)
		return (struct cursor){ cursor->at, cursor->at, true };
	cursor->at += size;
	return (struct cursor){ cursor->at - size, cursor->at };
}

static void skip_type(struct cursor *cursor)
{
	uint64_t type = take_number(cursor);

	if (type == TYPE_NULLABLE_REFERENCE || type == TYPE_REFERENCE)
		take_number(cursor);
}

static void skip_limits(struct cursor *cursor)
{
	if (take_number(cursor) & LIMITS_HAS_MAXIMUM)
		take_number(cursor);
	take_number(cursor);
}

static void count_imports(struct cursor *cursor, struct wasm_names *names)
{
	for (uint64_t left = take_number(cursor); left && !cursor->failed; left--) {
		take_bytes(cursor);
		take_bytes(cursor);
		switch (take_number(cursor)) {
		case EXTERN_FUNCTION:
			take_number(cursor);
			names->imported++;
			break;
		case EXTERN_TABLE:
			skip_type(cursor);
			skip_limits(cursor);
			break;
		case EXTERN_MEMORY:
			skip_limits(cursor);
			break;
		case EXTERN_GLOBAL:
		case EXTERN_TAG:
			skip_type(cursor);
			take_number(cursor);
			break;
		default:
			cursor->failed = true;
		}
	}
}

static void add_name(struct wasm_names *names, uint64_t index, uint32_t rank, struct cursor text)
{
	struct wasm_name name = { index, rank };

	if (text.at == text.end || index >= MAX_WASM_FUNCTIONS * 2 ||
	    names->names.count >= MAX_WASM_FUNCTIONS)
		return;
	name.text = strndup((const char *)text.at, MIN(text.end - text.at, MAX_NAME_LENGTH));
	if (name.text && (!name.text[0] || !vec_push(&names->names, name)))
		free(name.text);
}

static void read_exports(struct cursor *cursor, struct wasm_names *names)
{
	for (uint64_t i = 0, count = take_number(cursor); i < count && !cursor->failed; i++) {
		struct cursor text = take_bytes(cursor);
		uint64_t kind = take_number(cursor), index = take_number(cursor);

		if (kind == EXTERN_FUNCTION && !cursor->failed)
			add_name(names, index, RANK_EXPORT + i, text);
	}
}

static void read_name_section(struct cursor section, struct wasm_names *names)
{
	take_bytes(&section);
	while (section.at < section.end && !section.failed) {
		uint64_t kind = take_number(&section);
		struct cursor part = take_bytes(&section);

		if (kind != FUNCTION_NAMES)
			continue;
		for (uint64_t left = take_number(&part); left && !part.failed; left--) {
			uint64_t index = take_number(&part);

			add_name(names, index, RANK_NAME_SECTION, take_bytes(&part));
		}
	}
}

/* `start` holds its first bytes. False where the functions could not be numbered. */
static bool read_section(struct v8_heap *heap, uint64_t id, struct cursor start, uint64_t address,
			 uint64_t size, struct wasm_names *names)
{
	bool has_names = id == SECTION_CUSTOM &&
			 (size_t)(start.end - start.at) >= strlen(NAME_SECTION) &&
			 memcmp(start.at, NAME_SECTION, strlen(NAME_SECTION)) == 0;
	struct v8_bytes bytes;
	struct cursor cursor;

	if (id == SECTION_FUNCTION) {
		uint64_t count = take_number(&start);

		names->declared = MIN(count, MAX_WASM_FUNCTIONS);
	}
	if (id != SECTION_IMPORT && id != SECTION_EXPORT && !has_names)
		return true;
	if (!v8_read_bytes(heap, address, size, &bytes))
		return id != SECTION_IMPORT;
	cursor = (struct cursor){ bytes.data, bytes.data + bytes.size };
	if (id == SECTION_IMPORT)
		count_imports(&cursor, names);
	else if (id == SECTION_EXPORT)
		read_exports(&cursor, names);
	else
		read_name_section(cursor, names);
	free(bytes.data);
	return !cursor.failed;
}

static int compare_indexes(const void *left, const void *right)
{
	return COMPARE(((const struct wasm_name *)left)->index,
		       ((const struct wasm_name *)right)->index);
}

static int compare_names(const void *left, const void *right)
{
	return compare_indexes(left, right)
		       ?: COMPARE(((const struct wasm_name *)left)->rank,
				  ((const struct wasm_name *)right)->rank);
}

bool wasm_names_read(struct v8_heap *heap, uint64_t address, uint64_t size,
		     struct wasm_names *names)
{
	uint64_t at = MAGIC_SIZE;
	uint8_t head[16];

	*names = (struct wasm_names){};
	if (size < MAGIC_SIZE || memory_read(heap->memory, address, head, MAGIC_SIZE) ||
	    memcmp(head, MAGIC, MAGIC_SIZE) != 0)
		return false;
	for (int sections = 0; at < size && sections < MAX_SECTIONS; sections++) {
		struct cursor cursor = { head, head + MIN(sizeof(head), size - at) };
		uint64_t id, length;

		cursor.failed = memory_read(heap->memory, address + at, head, cursor.end - head);
		id = take_number(&cursor);
		length = take_number(&cursor);
		at += cursor.at - head;
		if (cursor.failed || length > size - at ||
		    !read_section(heap, id, cursor, address + at, length, names)) {
			wasm_names_free(names);
			return false;
		}
		at += length;
	}
	vec_sort(&names->names, compare_names);
	return true;
}

void wasm_names_free(struct wasm_names *names)
{
	vec_for_each(name, &names->names)
		free(name->text);
	vec_free(&names->names);
}

char *wasm_function_name(const struct wasm_names *names, uint32_t index)
{
	const struct wasm_name *first = names->names.items, *name = NULL;
	char *text;

	if (names->names.count)
		name = bsearch(&(struct wasm_name){ index }, first, names->names.count,
			       sizeof(*name), compare_indexes);
	if (!name)
		return asprintf(&text, "wasm-function[%u]", index) < 0 ? NULL : text;
	while (name > first && name[-1].index == index)
		name--;
	return strdup(name->text);
}
