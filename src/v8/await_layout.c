#include "v8/await_layout.h"

#include "v8/isolate.h"

#define WORD 8
/* Node sets it as it starts. The pointer to libuv's handle follows that list node of two words. */
#define HANDLE_LIST_SYMBOL "nodedbg_offset_HandleWrap__handle_wrap_queue___ListNode_HandleWrap"
#define MAX_HANDLE_LIST_OFFSET 1024
/* On x86-64 the root register points this far into the isolate. */
#define ROOT_REGISTER_BIAS 128

static bool matches_fixed_structures(const struct v8_layout *layout,
				     const struct v8_object_layout *objects)
{
	return layout->map.type == offsetof(struct v8_map, type) &&
	       layout->map.size_in_words == offsetof(struct v8_map, size_in_words) &&
	       objects->map.first_field == offsetof(struct v8_map, first_field) &&
	       objects->map.bits3 == offsetof(struct v8_map, bits3) &&
	       objects->map.prototype == offsetof(struct v8_map, prototype) &&
	       objects->map.descriptors == offsetof(struct v8_map, descriptors) &&
	       layout->string.length == offsetof(struct v8_name, length) &&
	       layout->string.characters == offsetof(struct v8_name, text) &&
	       objects->symbol_description == offsetof(struct v8_name, text) &&
	       layout->array.length == WORD && layout->array.data == 2 * WORD;
}

int v8_await_layout_derive(const v8_constants *constants, const struct v8_layout *layout,
			   const struct v8_object_layout *objects, struct v8_bpf_layout *bpf,
			   struct error *error)
{
	int32_t fulfil, reject, thenable;

	if (!matches_fixed_structures(layout, objects))
		return fail(error, -ENOTSUP, "its maps or strings have an unexpected layout");
	if (!v8_constants_find(constants, "type_PromiseFulfillReactionJobTask__", &fulfil) ||
	    !v8_constants_find(constants, "type_PromiseRejectReactionJobTask__", &reject) ||
	    !v8_constants_find(constants, "type_PromiseResolveThenableJobTask__", &thenable))
		return fail(error, -ENOTSUP, "its binary does not export the types of microtasks");
	bpf->objects = (struct v8_object_shapes){
		.last_special_type = objects->type.global,
		.first_function_type = objects->type.first_function,
		.last_function_type = objects->type.last_function,
		.first_nonstring_type = layout->type.first_nonstring,
		.function_context = objects->function_context,
		.first_descriptor = objects->descriptors.first,
		.location_mask = objects->descriptors.location_mask,
		.own_count_mask = objects->map.own_count_mask,
		.index_mask = objects->descriptors.index_mask,
		.dictionary_bit = objects->map.dictionary_bit,
		.own_count_shift = objects->map.own_count_shift,
		.index_shift = objects->descriptors.index_shift,
	};
	bpf->awaits.type = (__typeof__(bpf->awaits.type)){
		.fulfil_task = fulfil,
		.reject_task = reject,
		.thenable_task = thenable,
		.promise = objects->type.promise,
		.reaction = objects->type.promise_reaction,
		.capability = objects->type.promise_capability,
		.async_function = objects->type.async_function,
		.async_generator = objects->type.async_generator,
		.first_context = objects->type.first_context,
		.last_context = objects->type.last_context,
		.native_context = objects->type.native_context,
		.script_context = objects->type.script_context,
		.context_cell = MAX(objects->type.context_cell, 0),
	};
	return 0;
}

static uint64_t exported_address(const struct module *node, const char *name)
{
	struct symbol symbol;

	return binary_find_symbol(node->binary, SYMBOLS_EXPORTED, name, &symbol)
		       ? 0
		       : node->bias + symbol.address;
}

/* The main thread's stack lies above all others. */
static uint64_t find_main_isolate(struct v8_heap *reader, uint64_t platform)
{
	struct v8_isolate highest = {};
	v8_isolates isolates = {};

	v8_isolates_find(reader, platform, &isolates);
	vec_for_each(isolate, &isolates)
		if (isolate->stack_limit > highest.stack_limit)
			highest = *isolate;
	vec_free(&isolates);
	return highest.address;
}

bool v8_await_layout_complete(const struct module *node, struct memory *memory,
			      const struct v8_layout *layout, struct v8_await_layout *awaits)
{
	struct v8_heap reader = { memory, layout };
	uint64_t list = v8_word_at(&reader, exported_address(node, HANDLE_LIST_SYMBOL));
	uint64_t isolate = find_main_isolate(&reader, exported_address(node, NODE_PLATFORM_SYMBOL));

	if (list && list < MAX_HANDLE_LIST_OFFSET)
		awaits->wrap_handle = list + 2 * WORD;
#ifdef __x86_64__
	if (isolate)
		awaits->main_root = isolate + ROOT_REGISTER_BIAS;
#endif
	return isolate;
}
