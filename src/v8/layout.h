/*
 * Where V8 keeps things in one binary. Only layout.c knows that versions differ.
 *
 * Members named for a class are byte offsets into it; 0 means that this V8 has no such field. A
 * type that it lacks is V8_NO_TYPE.
 */
#pragma once

#include "base/error.h"
#include "v8/constants.h"
#include "v8.h"

#define V8_NO_TYPE (-2)

struct v8_layout {
	struct {
		int32_t first_nonstring, shared, scope_info, script, debug_info, bytecode;
		int32_t interpreter_data, baseline_data, code, instruction_stream, code_wrapper;
		int32_t byte_array, trusted_byte_array, fixed_array, trusted_fixed_array;
		int32_t protected_fixed_array, weak_fixed_array, trusted_weak_fixed_array;
		int32_t regexp_data, wasm_module;
	} type;
	struct {
		int32_t type, size_in_words;
	} map;
	struct {
		int32_t length, data;
	} array;
	struct {
		int32_t length, characters, first, second, parent, offset, actual, external_data;
		int32_t representation_mask, one_byte_tag, uncached_tag;
		int32_t sequential_tag, cons_tag, sliced_tag, thin_tag, external_tag;
	} string;
	struct {
		int32_t shared;
	} function;
	struct {
		int32_t data, scope_info, script, literal_id;
	} shared;
	struct {
		int32_t local_count, locals;
		int32_t positions; /* 0 where they follow the names */
		int32_t max_inline_names;
	} scope_info;
	struct {
		int32_t source, name, line_offset, column_offset, id, functions, source_url,
			map_url;
	} script;
	struct {
		int32_t script;
	} debug_info;
	struct {
		int32_t positions, data;
	} bytecode;
	struct {
		int32_t deopt_data, positions, flags, size;
		int32_t relocations; /* in the InstructionStream; 0 where they are a Code's first
					field */
		int32_t start;	     /* 0 where the instructions are in the Code object itself */
		int32_t header_size; /* of the object that holds the instructions */
		int32_t kind_mask, kind_shift, baseline_kind, maglev_kind, turbofan_kind;
	} code;
	/* Indexes into a Code's deoptimisation data. */
	struct {
		int32_t literals, shared, inlinings, exit_start, eager_count, first_entry;
	} deopt;
	struct {
		int32_t argument, data, source, first_code, last_code;
	} regexp;
	struct {
		int32_t wasm, js_to_wasm, wasm_to_js;
	} frame_type;
	struct {
		int32_t native_module;
	} wasm_module;
	bool can_read_code; /* else functions have no tier, no inlining and no executing line */
};

/* -ENOTSUP where function names cannot be read; `error` then says what is missing. */
int v8_layout_derive(const v8_constants *constants, struct v8_layout *layout, struct error *error);

/* Sets the members that come from the layout, and leaves the others. */
void v8_layout_for_bpf(const struct v8_layout *layout, struct v8_bpf_layout *bpf);

/* What it takes to read any object, where naming code reads only a few kinds. */
struct v8_object_layout {
	struct {
		int32_t map, symbol, heap_number, bigint, double_array, property_array;
		int32_t weak_array_list, array_list, embedder_data, feedback_cells, descriptors;
		int32_t feedback_vector, filler, free_space, allocation_site, weak_cell;
		int32_t cell, context_cell, property_cell, module, first_uncompiled,
			last_uncompiled;
		int32_t first_context, last_context, native_context, script_context;
		int32_t proxy; /* the first of JavaScript's own objects */
		int32_t global, first_function, last_function;
		int32_t array, array_buffer, js_map, js_set, weak_map, weak_set, weak_ref, regexp;
		int32_t generator, async_function, async_generator;
		int32_t promise, promise_reaction, promise_capability;
	} type;
	struct {
		int32_t first_field, bits2, bits3, prototype, constructor, descriptors;
		int32_t dictionary_bit, own_count_mask, own_count_shift;
	} map;
	struct {
		int32_t first, location_mask, index_mask, index_shift;
	} descriptors;
	struct {
		int32_t length, data;
	} array_buffer;
	int32_t function_context, symbol_description, inferred_name;
	int32_t weak_cell_target; /* followed by its token, which is weak too */
	int32_t free_space_unit;  /* in bytes */
};

/* -ENOTSUP where a constant is missing, which `error` names. */
int v8_object_layout_derive(const v8_constants *constants, struct v8_object_layout *layout,
			    struct error *error);
