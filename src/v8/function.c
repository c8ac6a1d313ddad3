#include "v8/function.h"

#include <string.h>

#include "v8/string.h"

#define WORD 8
#define TOP_LEVEL_LITERAL 0
#define MAX_LOCALS (1 << 24)

uint64_t v8_shared_script(struct v8_heap *heap, uint64_t shared)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t script = v8_field(heap, shared, layout->shared.script);

	if (v8_type(heap, script) == layout->type.debug_info)
		return v8_field(heap, script, layout->debug_info.script);
	return script;
}

struct v8_function_id v8_shared_id(struct v8_heap *heap, uint64_t shared)
{
	if (v8_type(heap, shared) != heap->layout->type.shared)
		return (struct v8_function_id){};
	return (struct v8_function_id){
		.script = v8_script_id(heap, v8_shared_script(heap, shared)),
		.literal = v8_field_u32(heap, shared, heap->layout->shared.literal_id),
	};
}

uint64_t v8_shared_in_script(struct v8_heap *heap, uint64_t script, struct v8_function_id id)
{
	uint64_t shared;

	if (!id.script || v8_script_id(heap, script) != id.script)
		return 0;
	shared = v8_array_at(heap, v8_field(heap, script, heap->layout->script.functions),
			     id.literal);
	return v8_same_id(v8_shared_id(heap, shared), id) ? shared : 0;
}

/*
 * After its locals a function's ScopeInfo has: in old versions maybe a slot for `this`; its name,
 * or zero; that name's slot; the inferred name, or undefined; in old versions its two positions.
 * The flags that say so have changed, so it goes by the shape. Returns the name's offset, or 0.
 */
static int64_t find_names(struct v8_heap *heap, uint64_t scope)
{
	const struct v8_layout *layout = heap->layout;
	int64_t locals = v8_smi(v8_field(heap, scope, layout->scope_info.local_count));
	int64_t names = locals > layout->scope_info.max_inline_names ? 1 : locals;
	int64_t first = layout->scope_info.locals + (names + locals) * WORD;

	if (locals < 0 || locals > MAX_LOCALS)
		return 0;
	for (int64_t at = first; at <= first + WORD; at += WORD) {
		uint64_t name = v8_field(heap, scope, at);

		if ((!name || v8_is_string(heap, name)) &&
		    v8_is_smi(v8_field(heap, scope, at + WORD)) &&
		    v8_type(heap, v8_field(heap, scope, at + 2 * WORD)) >= 0)
			return at;
	}
	return 0;
}

uint64_t v8_scope_name(struct v8_heap *heap, uint64_t scope)
{
	int64_t names = find_names(heap, scope);
	uint64_t name;

	if (!names)
		return 0;
	name = v8_field(heap, scope, names);
	return v8_string_length(heap, name) ? name : v8_field(heap, scope, names + 2 * WORD);
}

static bool read_name_and_extent(struct v8_heap *heap, struct v8_function *function)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t scope = v8_field(heap, function->address, layout->shared.scope_info);
	int64_t names, positions;
	uint64_t name, start, end;

	if (v8_type(heap, scope) != layout->type.scope_info)
		return false;
	names = find_names(heap, scope);
	if (!names)
		return false;
	positions = layout->scope_info.positions ?: names + 3 * WORD;
	start = v8_field(heap, scope, positions);
	end = v8_field(heap, scope, positions + WORD);
	if (!v8_is_smi(start) || !v8_is_smi(end) || v8_smi(start) > v8_smi(end) ||
	    v8_smi(end) > (int64_t)function->script->length + 1)
		return false;
	function->start = MAX(v8_smi(start), 0);
	function->end = MAX(v8_smi(end), 0);

	name = v8_scope_name(heap, scope);
	function->name = v8_string_length(heap, name) ? v8_string_text(heap, name, MAX_NAME_LENGTH)
						      : strdup(NAME_ANONYMOUS);
	return function->name;
}

struct v8_function *v8_function_read(struct v8_heap *heap, uint64_t shared,
				     struct v8_script *script)
{
	struct v8_function *function = malloc(sizeof(*function));

	if (!function)
		return NULL;
	*function = (struct v8_function){ v8_shared_id(heap, shared), shared, script };
	if (function->id.literal == TOP_LEVEL_LITERAL) {
		function->name = strdup(NAME_ANONYMOUS);
		function->end = script->length;
	} else {
		read_name_and_extent(heap, function);
	}
	function->defined_at = v8_script_position(script, function->start);

	v8_heap_refresh(heap);
	if (function->name && v8_same_id(v8_shared_id(heap, shared), function->id))
		return function;
	v8_function_free(function);
	return NULL;
}

void v8_function_free(struct v8_function *function)
{
	vec_free(&function->bytecode_positions);
	free(function->name);
	free(function);
}

struct source_position v8_function_position(const struct v8_function *function, uint32_t offset)
{
	if (offset < function->start || offset > function->end)
		return (struct source_position){};
	return v8_script_position(function->script, offset);
}
