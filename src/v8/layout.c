/*
 * An offset is the binary's own v8dbg_* constant wherever there is one. The rest are reckoned from
 * an exported neighbour, and a change of shape is recognised by the constants that came with it,
 * never by a version number. None of it is trusted: the readers check every object's type, and that
 * what it points to points back.
 */
#include "v8/layout.h"

#define WORD 8
#define MAX_OFFSET 4096

struct deriving {
	const v8_constants *constants;
	const char *missing; /* the first that was needed and is absent, or absurd */
};

static int32_t optional(struct deriving *from, const char *name, int32_t otherwise)
{
	int32_t value;

	if (!v8_constants_find(from->constants, name, &value) || value < 0 || value > MAX_OFFSET)
		return otherwise;
	return value;
}

static bool has(struct deriving *from, const char *name)
{
	return optional(from, name, -1) >= 0;
}

static int32_t needed(struct deriving *from, const char *name)
{
	if (!has(from, name) && !from->missing)
		from->missing = name;
	return optional(from, name, 0);
}

/* For a constant that was renamed. */
static int32_t either(struct deriving *from, const char *name, const char *older_name)
{
	return needed(from, has(from, older_name) ? older_name : name);
}

#define TYPE(class) optional(from, "type_" class "__", V8_NO_TYPE)

static void derive_types(struct deriving *from, struct v8_layout *layout)
{
	layout->map.type = needed(from, "class_Map__instance_type__");
	layout->type = (__typeof__(layout->type)){
		.first_nonstring = needed(from, "FirstNonstringType"),
		.shared = needed(from, "type_SharedFunctionInfo__"),
		.scope_info = needed(from, "type_ScopeInfo__"),
		.script = needed(from, "type_Script__"),
		.debug_info = TYPE("DebugInfo"),
		.bytecode = TYPE("BytecodeArray"),
		.interpreter_data = TYPE("InterpreterData"),
		.baseline_data = TYPE("BaselineData"),
		.code = TYPE("Code"),
		.instruction_stream = TYPE("InstructionStream"),
		.code_wrapper = TYPE("CodeWrapper"),
		.byte_array = TYPE("ByteArray"),
		.trusted_byte_array = TYPE("TrustedByteArray"),
		.fixed_array = TYPE("FixedArray"),
		.trusted_fixed_array = TYPE("TrustedFixedArray"),
		.protected_fixed_array = TYPE("ProtectedFixedArray"),
		.weak_fixed_array = TYPE("WeakFixedArray"),
		.trusted_weak_fixed_array = TYPE("TrustedWeakFixedArray"),
		.regexp_data = TYPE("IrRegExpData"),
		.wasm_module = TYPE("WasmModuleObject"),
	};
	layout->array.data = needed(from, "class_FixedArray__data__");
	layout->array.length =
		optional(from, "class_FixedArrayBase__length__", layout->array.data - WORD);
}

static void derive_strings(struct deriving *from, struct v8_layout *layout)
{
	layout->string = (__typeof__(layout->string)){
		.length = needed(from, "class_String__length__"),
		.characters = needed(from, "class_SeqOneByteString__chars__"),
		.first = needed(from, "class_ConsString__first__"),
		.second = needed(from, "class_ConsString__second__"),
		.parent = needed(from, "class_SlicedString__parent__"),
		.offset = needed(from, "class_SlicedString__offset__"),
		.actual = needed(from, "class_ThinString__actual__"),
		.external_data = needed(from, "class_ExternalString__resource__") + WORD,
		.representation_mask = needed(from, "StringRepresentationMask"),
		.one_byte_tag = needed(from, "OneByteStringTag"),
		.uncached_tag = needed(from, "OneByteStringTag") << 1,
		.sequential_tag = needed(from, "SeqStringTag"),
		.cons_tag = needed(from, "ConsStringTag"),
		.sliced_tag = needed(from, "SlicedStringTag"),
		.thin_tag = needed(from, "ThinStringTag"),
		.external_tag = needed(from, "ExternalStringTag"),
	};
}

static void derive_functions(struct deriving *from, struct v8_layout *layout)
{
	/* These index the words after the map. */
	int32_t local_count = needed(from, "scopeinfo_idx_ncontextlocals");
	int32_t locals = needed(from, "scopeinfo_idx_first_vars");

	layout->function.shared = needed(from, "class_JSFunction__shared__");
	layout->shared = (__typeof__(layout->shared)){
		.data = optional(from, "class_SharedFunctionInfo__function_data__", WORD),
		.scope_info = needed(from, "class_SharedFunctionInfo__name_or_scope_info__"),
		.script = either(from, "class_SharedFunctionInfo__script__",
				 "class_SharedFunctionInfo__script_or_debug_info__"),
		.literal_id = needed(from, "class_SharedFunctionInfo__flags__") + 4,
	};
	layout->scope_info = (__typeof__(layout->scope_info)){
		.local_count = WORD + local_count * WORD,
		.locals = WORD + locals * WORD,
		/* From V8 13 they fill a gap after the count. */
		.positions = locals - local_count > 2 ? WORD + (local_count + 1) * WORD : 0,
		/* Before V8 10, which dropped BaselineData, no scope had a table of names. */
		.max_inline_names = layout->type.baseline_data == V8_NO_TYPE ? 74 : INT32_MAX,
	};
	layout->debug_info.script = 3 * WORD;
}

static void derive_scripts(struct deriving *from, struct v8_layout *layout)
{
	int32_t name = needed(from, "class_Script__name__");
	int32_t functions = needed(from, "class_Script__eval_from_position__") + WORD;
	int32_t flags =
		optional(from, "class_Script__compiled_lazy_function_positions__", functions) +
		WORD;

	layout->script = (__typeof__(layout->script)){
		.source = optional(from, "class_Script__source__", name - WORD),
		.name = name,
		.line_offset = name + WORD,
		.column_offset = name + 2 * WORD,
		.id = needed(from, "class_Script__line_ends__") + WORD,
		.functions = functions,
		.source_url = flags + WORD,
		.map_url = flags + 2 * WORD,
	};
}

/* To V8 10 a Code object holds its instructions; from 11 an InstructionStream does. */
static void derive_code_object(struct deriving *from, struct v8_layout *layout)
{
	/* From V8 11.8 the relocation table is no longer a Code's first field. */
	int32_t first = layout->type.code_wrapper == V8_NO_TYPE ? 2 * WORD : WORD;
	bool is_from_11_8;

	layout->code.deopt_data = optional(from, "class_Code__deoptimization_data__", first);
	is_from_11_8 = layout->code.deopt_data != 2 * WORD;
	layout->code.positions = layout->code.deopt_data + WORD;
	layout->code.relocations = is_from_11_8 ? 2 * WORD : 0;
	if (layout->type.instruction_stream == V8_NO_TYPE) {
		layout->code.header_size = needed(from, "class_Code__instruction_start__");
		layout->code.size = needed(from, "class_Code__instruction_size__");
		layout->code.flags =
			optional(from, "class_Code__flags__", layout->code.size + WORD);
		return;
	}
	layout->code.header_size = needed(from, "class_InstructionStream__instruction_start__");
	layout->code.start = optional(from, "class_Code__instruction_start__",
				      layout->code.positions + 2 * WORD);
	layout->code.flags = optional(from, "class_Code__flags__", layout->code.start + WORD);
	layout->code.size = optional(from, "class_Code__instruction_size__",
				     layout->code.flags + (is_from_11_8 ? 4 : WORD));
}

static void derive_code(struct deriving *from, struct v8_layout *layout)
{
	needed(from, "type_Code__");
	needed(from, "type_BytecodeArray__");
	derive_code_object(from, layout);
	/* The defaults from here on are V8 9's, which exported none of these. */
	layout->code.kind_mask = optional(from, "CodeKindFieldMask", 15);
	layout->code.kind_shift = optional(from, "CodeKindFieldShift", 0) % 32;
	layout->code.baseline_kind = optional(from, "CodeKindBaseline", 11);
	layout->code.maglev_kind = layout->code.baseline_kind + 1;
	layout->code.turbofan_kind = layout->code.baseline_kind + 2;

	layout->bytecode.data = optional(from, "class_BytecodeArray__data__", 54);
	layout->bytecode.positions =
		optional(from, "class_BytecodeArray__wrapper__", 3 * WORD) + WORD;

	layout->deopt.literals = optional(from, "DeoptimizationDataLiteralArrayIndex", 2);
	layout->deopt.inlinings = optional(from, "DeoptimizationDataInliningPositionsIndex", 7);
	layout->deopt.exit_start = layout->deopt.inlinings + 1;
	layout->deopt.eager_count = layout->deopt.exit_start + 1;
	layout->deopt.first_entry = layout->deopt.eager_count + 2;
	layout->deopt.shared = optional(from, "DeoptimizationDataWrappedSharedFunctionInfoIndex",
					optional(from, "DeoptimizationDataSharedFunctionInfoIndex",
						 layout->deopt.inlinings - 1));
}

/* Compiled patterns follow the C calling convention, and get the expression as their last argument.
 */
static void derive_regexps(struct deriving *from, struct v8_layout *layout)
{
	/* Before V8 10 there was one more argument. */
	int32_t extra = layout->type.baseline_data == V8_NO_TYPE ? 0 : WORD;

#ifdef __aarch64__
	/* Above the frame record, x19 to x28 were saved until V8 11 gave the frame a type. */
	layout->regexp.argument = (has(from, "frametype_IrregexpFrame") ? 2 : 12) * WORD + extra;
#else
	layout->regexp.argument = 4 * WORD + extra;
#endif
	if (layout->type.regexp_data == V8_NO_TYPE) {
		layout->type.regexp_data = layout->type.fixed_array;
		layout->regexp.data = optional(from, "class_JSRegExp__source__", 4 * WORD) - WORD;
		layout->regexp.source = layout->array.data + WORD;
		layout->regexp.first_code = layout->array.data + 3 * WORD;
		layout->regexp.last_code = layout->regexp.first_code + WORD;
		return;
	}
	layout->regexp.source = optional(from, "class_RegExpData__source__", 2 * WORD);
	layout->regexp.first_code = optional(from, "class_RegExpData__wrapper__", 4 * WORD) + WORD;
	layout->regexp.last_code =
		optional(from, "class_IrRegExpData__capture_name_map__", 9 * WORD) - WORD;
}

static void derive_wasm(struct deriving *from, struct v8_layout *layout)
{
	layout->frame_type.wasm = optional(from, "frametype_WasmFrame", MAX_OFFSET);
	layout->frame_type.js_to_wasm = optional(from, "frametype_JsToWasmFrame", MAX_OFFSET);
	layout->frame_type.wasm_to_js = optional(from, "frametype_WasmToJsFrame", MAX_OFFSET);
	layout->map.size_in_words = optional(from, "class_Map__instance_size_in_words__", WORD);
	layout->wasm_module.native_module =
		optional(from, "class_JSObject__internal_fields__", 3 * WORD);
}

/* What BPF and the readers take for granted, because it has held since 2018. */
static const char *broken_assumption(const v8_constants *constants, const struct v8_layout *layout)
{
	static const struct v8_constant assumed[] = {
		{ "TaggedSize", WORD },		  { "HeapObjectTag", 1 },
		{ "SmiShiftSize", 31 },		  { "off_fp_context", -WORD },
		{ "off_fp_function", -2 * WORD },
	};
	int32_t value, distance = layout->shared.literal_id - layout->shared.script;

	array_for_each(constant, assumed)
		if (v8_constants_find(constants, constant->name, &value) &&
		    value != constant->value)
			return constant->name;
	if (distance < 16 || distance >= V8_SHARED_WINDOW || distance % 4)
		return "class_SharedFunctionInfo__flags__";
	return NULL;
}

int v8_layout_derive(const v8_constants *constants, struct v8_layout *layout, struct error *error)
{
	struct deriving from = { constants };
	const char *unexpected;
	int32_t offset;

	*layout = (struct v8_layout){};
	derive_types(&from, layout);
	derive_strings(&from, layout);
	derive_functions(&from, layout);
	derive_scripts(&from, layout);
	unexpected = broken_assumption(constants, layout);
	if (optional(&from, "TaggedSize", WORD) != WORD)
		return fail(error, -ENOTSUP, "its V8 was built with pointer compression");
	if (from.missing)
		return fail(error, -ENOTSUP, "its binary does not export v8dbg_%s", from.missing);
	if (unexpected)
		return fail(error, -ENOTSUP, "its v8dbg_%s has an unexpected value", unexpected);

	derive_code(&from, layout);
	derive_regexps(&from, layout);
	derive_wasm(&from, layout);
	layout->can_read_code = !from.missing;
	if (v8_constants_find(constants, "off_fp_bytecode_offset", &offset) && offset != -5 * WORD)
		layout->bytecode.data = 0;
	return 0;
}

void v8_layout_for_bpf(const struct v8_layout *layout, struct v8_bpf_layout *bpf)
{
	bpf->function_shared = layout->function.shared;
	bpf->shared_script = layout->shared.script;
	bpf->shared_literal_id = layout->shared.literal_id;
	bpf->script_id = layout->script.id;
	bpf->wasm_marker = layout->frame_type.wasm << 1;
	bpf->js_to_wasm_marker = layout->frame_type.js_to_wasm << 1;
	bpf->wasm_to_js_marker = layout->frame_type.wasm_to_js << 1;
	bpf->regexp_argument = layout->regexp.argument;
	bpf->regexp_data = layout->regexp.data;
}

#define NEEDED_TYPE(class) needed(from, "type_" class "__")

/* Types that are not exported are numbered next to one that is, in the order of their names. */
static void derive_object_types(struct deriving *from, struct v8_object_layout *layout)
{
	int32_t function = NEEDED_TYPE("JSFunction"), context = needed(from, "FirstContextType");
	int32_t uncompiled = NEEDED_TYPE("UncompiledDataWithoutPreparseData");

	layout->type = (__typeof__(layout->type)){
		.map = NEEDED_TYPE("Map"),
		.symbol = NEEDED_TYPE("Symbol"),
		.heap_number = NEEDED_TYPE("HeapNumber"),
		.bigint = NEEDED_TYPE("Symbol") + 1,
		.double_array = NEEDED_TYPE("FixedDoubleArray"),
		.property_array = NEEDED_TYPE("PropertyArray"),
		.weak_array_list = NEEDED_TYPE("WeakArrayList"),
		.array_list = TYPE("ArrayList"),
		.embedder_data = TYPE("EmbedderDataArray"),
		.feedback_cells = TYPE("ClosureFeedbackCellArray"),
		.descriptors = NEEDED_TYPE("DescriptorArray"),
		.feedback_vector = NEEDED_TYPE("FeedbackVector"),
		.filler = NEEDED_TYPE("FeedbackVector") + 1,
		.free_space = NEEDED_TYPE("FeedbackVector") + 2,
		.allocation_site = TYPE("AllocationSite"),
		.weak_cell = NEEDED_TYPE("WeakCell"),
		.cell = NEEDED_TYPE("Cell"),
		.context_cell = TYPE("ContextCell"),
		.property_cell = NEEDED_TYPE("PropertyCell"),
		.module = NEEDED_TYPE("SourceTextModule"),
		.first_uncompiled = NEEDED_TYPE("UncompiledDataWithPreparseData"),
		.last_uncompiled = optional(from, "type_UncompiledDataWithoutPreparseDataWithJob__",
					    uncompiled),
		.first_context = context,
		.last_context = needed(from, "LastContextType"),
		.native_context = context + 7,
		.script_context = context + 8,
		.proxy = NEEDED_TYPE("JSProxy"),
		.global = NEEDED_TYPE("JSGlobalObject"),
		.first_function = function,
		/* After plain functions come fourteen built-in constructors, and from V8 10
		   classes. */
		.last_function = optional(from, "LastJSFunctionType",
					  function + 14 + !has(from, "type_BaselineData__")),
		.array = NEEDED_TYPE("JSArray"),
		.array_buffer = NEEDED_TYPE("JSArrayBuffer"),
		.js_map = NEEDED_TYPE("JSMap"),
		.js_set = NEEDED_TYPE("JSSet"),
		.weak_map = NEEDED_TYPE("JSWeakMap"),
		.weak_set = NEEDED_TYPE("JSWeakSet"),
		.weak_ref = NEEDED_TYPE("JSWeakRef"),
		.regexp = NEEDED_TYPE("JSRegExp"),
		.generator = NEEDED_TYPE("JSAsyncFunctionObject") - 1,
		.async_function = NEEDED_TYPE("JSAsyncFunctionObject"),
		.async_generator = NEEDED_TYPE("JSAsyncGeneratorObject"),
		.promise = NEEDED_TYPE("JSPromise"),
		.promise_reaction = NEEDED_TYPE("PromiseReaction"),
		.promise_capability = NEEDED_TYPE("PromiseCapability"),
	};
}

/* For a mask, which can be larger than any offset. */
static int32_t needed_mask(struct deriving *from, const char *name)
{
	int32_t value = 0;

	if (!v8_constants_find(from->constants, name, &value) && !from->missing)
		from->missing = name;
	return value;
}

static void derive_properties(struct deriving *from, struct v8_object_layout *layout)
{
	layout->map = (__typeof__(layout->map)){
		.first_field = needed(
			from,
			"class_Map__inobject_properties_start_or_constructor_function_index__"),
		.bits2 = needed(from, "class_Map__bit_field2__"),
		.bits3 = needed(from, "class_Map__bit_field3__"),
		.prototype = needed(from, "class_Map__prototype__"),
		.constructor = needed(from, "class_Map__constructor_or_back_pointer__"),
		.descriptors = needed(from, "class_Map__instance_descriptors__"),
		.dictionary_bit = needed(from, "bit_field3_is_dictionary_map_shift") % 32,
		.own_count_mask = needed_mask(from, "bit_field3_number_of_own_descriptors_mask"),
		.own_count_shift = needed(from, "bit_field3_number_of_own_descriptors_shift") % 32,
	};
	layout->descriptors = (__typeof__(layout->descriptors)){
		.first = needed(from, "class_DescriptorArray__header_size__"),
		.location_mask = needed(from, "prop_location_mask"),
		.index_mask = needed_mask(from, "prop_index_mask"),
		.index_shift = needed(from, "prop_index_shift") % 32,
	};
}

int v8_object_layout_derive(const v8_constants *constants, struct v8_object_layout *layout,
			    struct error *error)
{
	struct deriving from = { constants };

	derive_object_types(&from, layout);
	derive_properties(&from, layout);
	layout->array_buffer.length = needed(&from, "class_JSArrayBuffer__byte_length__");
	layout->array_buffer.data = needed(&from, "class_JSArrayBuffer__backing_store__");
	layout->function_context = needed(&from, "class_JSFunction__context__");
	layout->symbol_description = needed(&from, "class_Symbol__name__");
	layout->inferred_name = needed(&from, "class_UncompiledData__inferred_name__");
	/* V8 14, which brought ContextCell, put a WeakCell's holdings before its target. */
	layout->weak_cell_target = layout->type.context_cell == V8_NO_TYPE ? 2 * WORD : 3 * WORD;
	/* V8 13 stopped exporting FreeSpace, and measures it in words. */
	layout->free_space_unit = has(&from, "type_FreeSpace__") ? 1 : WORD;
	if (from.missing)
		return fail(error, -ENOTSUP, "its binary does not export v8dbg_%s", from.missing);
	return 0;
}
