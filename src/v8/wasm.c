/*
 * The binary exports nothing about these C++ objects, so they are recognised by their shape:
 *
 *   instance -> WasmModuleObject -> Foreign -> ManagedPtrDestructor -> shared_ptr -> NativeModule
 *
 * A NativeModule points to the module's bytes, which start with a magic number, and owns WasmCode
 * objects, which start with a pointer back to it. It keeps them in a vector while they are new and
 * then in a std::map by address, and has a table of the best code for each function.
 */
#include "v8/wasm.h"

#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "v8/string.h"
#include "v8/wasm_names.h"

#define WORD 8
#define DESTRUCTOR_WORDS 8
#define NATIVE_MODULE_WORDS 128
#define MAX_WASM_CODES (1 << 18)
#define MAX_TREE_DEPTH 48
#define TABLE_SAMPLES 32
/* Listing code again may take about a twentieth of the time. */
#define RELIST_DELAY_PER_CODE (30 * MICROSECOND)

/* In a WasmCode. Its size and its function's index are among the ints, whose places vary. */
enum {
	CODE_START = 8,
	CODE_FIRST_INT = 24,
	CODE_INTS = 12
};
/* In a node of libstdc++'s std::map. */
enum {
	NODE_LEFT = 16,
	NODE_RIGHT = 24,
	NODE_KEY = 32,
	NODE_VALUE = 40
};

struct listed_code {
	uint64_t start, code;
};

struct wasm_module {
	uint64_t native;
	uint32_t script_id; /* tells it from a later one at the same address */
	char *path;
	struct wasm_names names;
	VEC(struct listed_code) codes; /* by address */
	uint64_t relist_at;
	int size_field;
	unsigned index_fields; /* a bit for each int that may be the index */
};

static void free_module(struct wasm_module *module)
{
	if (!module)
		return;
	wasm_names_free(&module->names);
	vec_free(&module->codes);
	free(module->path);
	free(module);
}

void v8_wasm_free(struct v8_wasm *wasm)
{
	array_for_each(module, wasm->modules)
		free_module(*module);
}

/* A field of that type, in `object` or up to `depth` objects further on. */
static uint64_t find_field(struct v8_heap *heap, uint64_t object, int type, int depth)
{
	uint8_t words =
		v8_field_u32(heap, v8_field(heap, object, 0), heap->layout->map.size_in_words);
	uint64_t found = 0;

	for (int i = 1; i < words; i++)
		if (v8_type(heap, v8_field(heap, object, i * WORD)) == type)
			return v8_field(heap, object, i * WORD);
	for (int i = 1; depth && !found && i < words; i++) {
		uint64_t field = v8_field(heap, object, i * WORD);

		/* Instances are numbered next to modules. */
		if (abs(v8_type(heap, field) - type) <= 4)
			found = find_field(heap, field, type, depth - 1);
	}
	return found;
}

static bool read_names(struct v8_heap *heap, struct wasm_module *module)
{
	for (int i = 0; module->native && i < NATIVE_MODULE_WORDS; i++) {
		uint64_t vector = v8_word_at(heap, module->native + i * WORD);

		if (wasm_names_read(heap, v8_word_at(heap, vector), v8_word_at(heap, vector + WORD),
				    &module->names))
			return true;
	}
	return false;
}

static bool is_code(struct v8_heap *heap, const struct wasm_module *module, uint64_t code)
{
	return v8_word_at(heap, code) == module->native;
}

static bool list_code(struct v8_heap *heap, struct wasm_module *module, uint64_t code)
{
	return module->codes.count < MAX_WASM_CODES && is_code(heap, module, code) &&
	       vec_push(&module->codes,
			(struct listed_code){ v8_word_at(heap, code + CODE_START), code });
}

static void list_tree(struct v8_heap *heap, struct wasm_module *module, uint64_t node, int depth)
{
	uint64_t code = v8_word_at(heap, node + NODE_VALUE);

	if (!node || depth > MAX_TREE_DEPTH ||
	    v8_word_at(heap, node + NODE_KEY) != v8_word_at(heap, code + CODE_START) ||
	    !list_code(heap, module, code))
		return;
	list_tree(heap, module, v8_word_at(heap, node + NODE_LEFT), depth + 1);
	list_tree(heap, module, v8_word_at(heap, node + NODE_RIGHT), depth + 1);
}

static void list_vector(struct v8_heap *heap, struct wasm_module *module, uint64_t at, uint64_t end)
{
	while (at < end && list_code(heap, module, v8_word_at(heap, at)))
		at += WORD;
}

static uint32_t int_field(struct v8_heap *heap, uint64_t code, int field)
{
	return v8_u32_at(heap, code + CODE_FIRST_INT + field * sizeof(uint32_t));
}

/* If `table` has each function's code in its place: the ints that always say which place. */
static unsigned find_index_fields(struct v8_heap *heap, const struct wasm_module *module,
				  uint64_t table)
{
	unsigned fields = (1U << CODE_INTS) - 1, samples = 0;

	if (!v8_word_at(heap, table - WORD)) /* malloc's header: this is no allocation */
		return 0;
	for (uint32_t i = 0; i < module->names.declared && fields && samples < TABLE_SAMPLES; i++) {
		uint64_t code = v8_word_at(heap, table + (uint64_t)i * WORD);

		if (!code)
			continue;
		if (!is_code(heap, module, code))
			return 0;
		samples++;
		for (int field = 0; field < CODE_INTS; field++)
			if (int_field(heap, code, field) != module->names.imported + i)
				fields &= ~(1U << field);
	}
	return samples ? fields : 0;
}

static int compare_starts(const void *left, const void *right)
{
	return COMPARE(((const struct listed_code *)left)->start,
		       ((const struct listed_code *)right)->start);
}

/* The size comes first, unless that would make code overlap: then a pointer is before it. */
static int find_size_field(struct v8_heap *heap, const struct wasm_module *module)
{
	const struct listed_code *codes = module->codes.items;

	for (size_t i = 0; i + 1 < MIN(module->codes.count, TABLE_SAMPLES); i++) {
		uint64_t room = codes[i + 1].start - codes[i].start;

		if (room && int_field(heap, codes[i].code, 0) - 1 >= room)
			return WORD / sizeof(uint32_t);
	}
	return 0;
}

static void list_codes(struct v8_heap *heap, struct wasm_module *module, uint64_t now)
{
	module->codes.count = 0;
	module->index_fields = 0;
	for (int i = 0; i < NATIVE_MODULE_WORDS; i++) {
		uint64_t word = v8_word_at(heap, module->native + i * WORD);

		if (!v8_is_pointer(word + 1))
			continue;
		list_vector(heap, module, word, v8_word_at(heap, module->native + (i + 1) * WORD));
		list_tree(heap, module, word, 0);
		module->index_fields |= find_index_fields(heap, module, word);
	}
	vec_sort(&module->codes, compare_starts);
	module->size_field = find_size_field(heap, module);
	module->relist_at = now + module->codes.count * RELIST_DELAY_PER_CODE;
}

static struct wasm_module *read_module(struct v8_heap *heap, uint64_t destructor, uint64_t script)
{
	struct wasm_module *module = calloc(1, sizeof(*module));

	for (int i = 0; module && i < DESTRUCTOR_WORDS; i++) {
		module->native = v8_word_at(heap, v8_word_at(heap, destructor + i * WORD));
		if (!read_names(heap, module))
			continue;
		list_codes(heap, module, 0);
		if (module->codes.count) {
			module->script_id = v8_script_id(heap, script);
			module->path = v8_string_text(
				heap, v8_field(heap, script, heap->layout->script.name), PATH_MAX);
			return module;
		}
		wasm_names_free(&module->names);
	}
	free_module(module);
	return NULL;
}

static bool is_module(struct v8_heap *heap, const struct wasm_module *module, uint64_t destructor,
		      uint64_t script)
{
	if (!module || module->script_id != v8_script_id(heap, script))
		return false;
	for (int i = 0; i < DESTRUCTOR_WORDS; i++)
		if (v8_word_at(heap, v8_word_at(heap, destructor + i * WORD)) == module->native)
			return true;
	return false;
}

static struct wasm_module *get_module(struct v8_wasm *wasm, struct v8_heap *heap, uint64_t instance)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t object = find_field(heap, instance, layout->type.wasm_module, 1);
	uint64_t script = find_field(heap, object, layout->type.script, 0);
	uint64_t destructor =
		v8_field(heap, v8_field(heap, object, layout->wasm_module.native_module), WORD);
	struct wasm_module *module;
	size_t place = 0;

	if (!script || !destructor)
		return NULL;
	while (place < MAX_WASM_MODULES &&
	       !is_module(heap, wasm->modules[place], destructor, script))
		place++;
	module = place < MAX_WASM_MODULES ? wasm->modules[place]
					  : read_module(heap, destructor, script);
	if (!module)
		return NULL;
	if (place == MAX_WASM_MODULES)
		free_module(wasm->modules[--place]);
	memmove(wasm->modules + 1, wasm->modules, place * sizeof(module));
	return wasm->modules[0] = module;
}

/* The WasmCode that holds `address`, or 0. */
static uint64_t find_listed(struct v8_heap *heap, const struct wasm_module *module,
			    uint64_t address)
{
	const struct listed_code *listed = module->codes.items;

	if (!module->codes.count)
		return 0;
	for (size_t count = module->codes.count; count > 1; count -= count / 2)
		listed += listed[count / 2].start <= address ? count / 2 : 0;
	if (!is_code(heap, module, listed->code) ||
	    v8_word_at(heap, listed->code + CODE_START) != listed->start ||
	    address - listed->start >= int_field(heap, listed->code, module->size_field))
		return 0;
	return listed->code;
}

/* Negative unless all the ints that could be the index agree. */
static int64_t function_index(struct v8_heap *heap, const struct wasm_module *module, uint64_t code)
{
	int64_t index = -1;

	for (int field = 0; code && field < CODE_INTS; field++) {
		uint32_t value = int_field(heap, code, field);

		if (!(module->index_fields >> field & 1) ||
		    value - module->names.imported >= module->names.declared)
			continue;
		if (index >= 0 && index != value)
			return -1;
		index = value;
	}
	return index;
}

struct v8_code *v8_wasm_find_code(struct v8_wasm *wasm, struct v8_heap *heap, uint64_t instance,
				  uint64_t address, uint64_t now)
{
	struct wasm_module *module = get_module(wasm, heap, instance);
	struct v8_code *code;
	uint64_t found;
	int64_t index;

	if (!module)
		return NULL;
	if (function_index(heap, module, find_listed(heap, module, address)) < 0 &&
	    now >= module->relist_at)
		list_codes(heap, module, now);
	found = find_listed(heap, module, address);
	index = function_index(heap, module, found);
	if (index < 0)
		return NULL;
	code = v8_code_new(heap, found, v8_word_at(heap, found + CODE_START),
			   int_field(heap, found, module->size_field));
	if (!code)
		return NULL;
	code->kind = FRAME_WASM;
	code->name = wasm_function_name(&module->names, index);
	code->file = module->path ? strdup(module->path) : NULL;
	if (code->name)
		return code;
	v8_code_free(code);
	return NULL;
}
