#include "v8/properties.h"

#include <string.h>

#include "base/text.h"
#include "v8/function.h"
#include "v8/string.h"

#define WORD 8
#define DESCRIPTOR_SIZE (3 * WORD)
#define MAX_DESCRIPTORS 1024
/* A dictionary is searched for a name only this far. */
#define MAX_DICTIONARY_LENGTH (1 << 16)
#define MAX_CONTEXT_LENGTH (1 << 20)
#define MAX_PROTOTYPES 64
/* A hash table's elements start with three counts. */
#define TABLE_COUNTS 3
#define NEW_TARGET_IS_BASE 1

struct descriptor {
	uint64_t key, value;
	uint32_t slot; /* 0 where `value` holds it */
	bool is_in_property_array;
};

static uint8_t map_byte(struct v8_heap *heap, uint64_t map, int32_t offset)
{
	return v8_field_u32(heap, map, offset / 4 * 4) >> offset % 4 * 8;
}

bool v8_map_is_dictionary(struct v8_heap *heap, const struct v8_object_layout *layout, uint64_t map)
{
	return v8_field_u32(heap, map, layout->map.bits3) >> layout->map.dictionary_bit & 1;
}

static uint32_t descriptor_count(struct v8_heap *heap, const struct v8_object_layout *layout,
				 uint64_t map)
{
	uint32_t bits = v8_field_u32(heap, map, layout->map.bits3) & layout->map.own_count_mask;

	if (v8_type(heap, v8_field(heap, map, layout->map.descriptors)) != layout->type.descriptors)
		return 0;
	return MIN(bits >> layout->map.own_count_shift, MAX_DESCRIPTORS);
}

/* Fields are numbered through the object itself and on into its property array. */
static struct descriptor read_descriptor(struct v8_heap *heap,
					 const struct v8_object_layout *layout, uint64_t map,
					 uint32_t index)
{
	uint64_t array = v8_field(heap, map, layout->map.descriptors);
	int64_t at = layout->descriptors.first + (int64_t)index * DESCRIPTOR_SIZE;
	uint32_t details = v8_smi(v8_field(heap, array, at + WORD));
	uint32_t field =
		(details & layout->descriptors.index_mask) >> layout->descriptors.index_shift;
	uint32_t size = map_byte(heap, map, heap->layout->map.size_in_words);
	struct descriptor descriptor = { v8_field(heap, array, at),
					 v8_field(heap, array, at + 2 * WORD) };

	if (details & layout->descriptors.location_mask)
		return descriptor;
	descriptor.slot = map_byte(heap, map, layout->map.first_field) + field;
	descriptor.is_in_property_array = descriptor.slot >= size;
	if (descriptor.is_in_property_array)
		descriptor.slot += heap->layout->array.data / WORD - size;
	return descriptor;
}

static bool is_text(struct v8_heap *heap, uint64_t string, const char *text)
{
	size_t length = strlen(text);
	char *actual = v8_string_length(heap, string) == length
			       ? v8_string_text(heap, string, length)
			       : NULL;
	bool is_equal = actual && strcmp(actual, text) == 0;

	free(actual);
	return is_equal;
}

static bool is_key(struct v8_heap *heap, const struct v8_object_layout *layout, uint64_t key,
		   const char *name)
{
	if (v8_type(heap, key) == layout->type.symbol)
		key = text_starts_with(name, "Symbol.")
			      ? v8_field(heap, key, layout->symbol_description)
			      : 0;
	return is_text(heap, key, name);
}

/* Its entries are a key, a value and a small integer, after a prefix that varies. */
static uint64_t dictionary_value(struct v8_heap *heap, const struct v8_object_layout *layout,
				 uint64_t dictionary, const char *name)
{
	uint32_t length = MIN(v8_array_length(heap, dictionary), MAX_DICTIONARY_LENGTH);
	int64_t data = heap->layout->array.data;

	for (int64_t i = v8_array_length(heap, dictionary) % 3; i + 2 < length; i += 3)
		if (is_key(heap, layout, v8_field(heap, dictionary, data + i * WORD), name))
			return v8_field(heap, dictionary, data + (i + 1) * WORD);
	return 0;
}

uint64_t v8_property(struct v8_heap *heap, const struct v8_object_layout *layout, uint64_t object,
		     const char *name)
{
	uint64_t map = v8_field(heap, object, 0);
	uint64_t properties = v8_field(heap, object, V8_PROPERTIES_SLOT * WORD);

	if (v8_type(heap, object) <= layout->type.global)
		return 0;
	if (v8_map_is_dictionary(heap, layout, map))
		return dictionary_value(heap, layout, properties, name);
	for (uint32_t i = 0, count = descriptor_count(heap, layout, map); i < count; i++) {
		struct descriptor found = read_descriptor(heap, layout, map, i);

		if (!is_key(heap, layout, found.key, name))
			continue;
		if (!found.slot)
			return found.value;
		return v8_field(heap, found.is_in_property_array ? properties : object,
				(int64_t)found.slot * WORD);
	}
	return 0;
}

uint64_t v8_field_key(struct v8_heap *heap, const struct v8_object_layout *layout, uint64_t map,
		      uint32_t slot, bool is_in_property_array)
{
	for (uint32_t i = 0, count = descriptor_count(heap, layout, map); slot && i < count; i++) {
		struct descriptor found = read_descriptor(heap, layout, map, i);

		if (found.slot == slot && found.is_in_property_array == is_in_property_array)
			return found.key;
	}
	return 0;
}

static uint64_t shared_of(struct v8_heap *heap, uint64_t function)
{
	uint64_t shared = v8_field(heap, function, heap->layout->function.shared);

	return v8_type(heap, shared) == heap->layout->type.shared ? shared : 0;
}

/*
 * A context's variables come last, but for a function expression that refers to itself. What comes
 * before them depends on flags that have moved between versions, so this counts from the end.
 */
static int64_t first_variable_slot(struct v8_heap *heap, uint64_t context, uint64_t scope,
				   int64_t count)
{
	int64_t end = heap->layout->array.data / WORD + (int64_t)v8_array_length(heap, context);
	uint64_t last = v8_field(heap, context, (end - 1) * WORD);
	uint64_t own_scope = v8_field(heap, shared_of(heap, last), heap->layout->shared.scope_info);

	return end - count - (end - count > V8_EXTENSION_SLOT && own_scope == scope);
}

int v8_for_each_variable(struct v8_heap *heap, uint64_t context,
			 int (*visit)(void *argument, uint64_t name, uint32_t slot), void *argument)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t scope = v8_field(heap, context, V8_SCOPE_SLOT * WORD), table;
	int64_t count = v8_smi(v8_field(heap, scope, layout->scope_info.local_count));
	int64_t first = first_variable_slot(heap, context, scope, count), length;
	int64_t names = layout->scope_info.locals;
	int result = 0;

	if (v8_type(heap, scope) != layout->type.scope_info || count > MAX_CONTEXT_LENGTH ||
	    first < V8_EXTENSION_SLOT || first > V8_EXTENSION_SLOT + 2)
		return 0;
	/* From V8 12 a module's count of exports comes before the names. */
	if (v8_is_smi(v8_field(heap, scope, names)))
		names += WORD;
	if (count <= layout->scope_info.max_inline_names) {
		for (int64_t i = 0; i < count && !result; i++)
			result =
				visit(argument, v8_field(heap, scope, names + i * WORD), first + i);
		return result;
	}
	/* A hash table from each name to its index. */
	table = v8_field(heap, scope, names);
	length = MIN(v8_array_length(heap, table), TABLE_COUNTS + 8 * count);
	for (int64_t i = TABLE_COUNTS; i + 1 < length && !result; i += 2) {
		uint64_t name = v8_field(heap, table, layout->array.data + i * WORD);
		uint64_t index = v8_field(heap, table, layout->array.data + (i + 1) * WORD);

		if (v8_is_smi(index) && v8_smi(index) >= 0 && v8_smi(index) < count)
			result = visit(argument, name, first + v8_smi(index));
	}
	return result;
}

uint64_t v8_variable_value(struct v8_heap *heap, const struct v8_object_layout *layout,
			   uint64_t word)
{
	return v8_type(heap, word) == layout->type.context_cell ? v8_field(heap, word, WORD) : word;
}

uint64_t v8_shared_name(struct v8_heap *heap, const struct v8_object_layout *layout,
			uint64_t shared)
{
	uint64_t name = v8_field(heap, shared, heap->layout->shared.scope_info);

	if (v8_type(heap, name) == heap->layout->type.scope_info)
		name = v8_scope_name(heap, name);
	/* One that has not been compiled. From V8 13 its data is one of two fields. */
	for (int64_t at = WORD; at < heap->layout->shared.scope_info; at += WORD) {
		uint64_t data = v8_field(heap, shared, at);
		int type = v8_type(heap, data);

		if (!v8_string_length(heap, name) && type >= layout->type.first_uncompiled &&
		    type <= layout->type.last_uncompiled)
			name = v8_field(heap, data, layout->inferred_name);
	}
	return v8_string_length(heap, name) ? name : 0;
}

uint64_t v8_function_name(struct v8_heap *heap, const struct v8_object_layout *layout,
			  uint64_t function)
{
	int type = v8_type(heap, function);

	if (type < layout->type.first_function || type > layout->type.last_function)
		return 0;
	return v8_shared_name(heap, layout, shared_of(heap, function));
}

static uint64_t class_name(struct v8_heap *heap, const struct v8_object_layout *layout,
			   uint64_t constructor)
{
	uint64_t name = v8_function_name(heap, layout, constructor);

	return is_text(heap, name, "Object") ? 0 : name;
}

/* A map has its constructor, or the map that it was made from. */
static uint64_t map_constructor(struct v8_heap *heap, const struct v8_object_layout *layout,
				uint64_t map)
{
	for (int i = 0; i < 2 * MAX_DESCRIPTORS && v8_type(heap, map) == layout->type.map; i++)
		map = v8_field(heap, map, layout->map.constructor);
	return map;
}

/* A toStringTag can be any string, so one is taken only where it is known to be a class's name. */
static bool is_class_tag(struct v8_heap *heap, uint64_t tag, uint64_t own_class, uint64_t base)
{
	static const char *const without_constructor[] = {
		"Generator",	  "AsyncGenerator", "Module",
		"Array Iterator", "Map Iterator",   "Set Iterator",
	};

	array_for_each(name, without_constructor)
		if (is_text(heap, tag, *name))
			return true;
	return tag && (tag == own_class || tag == base);
}

/* The map of a subclass's instances has the base class, so there the prototypes are asked. */
uint64_t v8_constructor_name(struct v8_heap *heap, const struct v8_object_layout *layout,
			     uint64_t object)
{
	uint64_t map = v8_field(heap, object, 0);
	uint64_t base = class_name(heap, layout, map_constructor(heap, layout, map));
	/* The bit below the one for dictionaries. */
	bool is_prototype =
		v8_field_u32(heap, map, layout->map.bits3) << 1 >> layout->map.dictionary_bit & 1;
	uint64_t holder = is_prototype ? object : v8_field(heap, map, layout->map.prototype);

	if (base && !is_prototype && map_byte(heap, map, layout->map.bits2) & NEW_TARGET_IS_BASE)
		return base;
	for (int i = 0; i < MAX_PROTOTYPES && v8_type(heap, holder) >= layout->type.proxy; i++) {
		uint64_t tag = v8_property(heap, layout, holder, "Symbol.toStringTag");
		uint64_t name =
			class_name(heap, layout, v8_property(heap, layout, holder, "constructor"));

		if (is_class_tag(heap, tag, name, base))
			return tag;
		/* A prototype is not an instance of its own class. */
		if (name && holder != object)
			return name;
		holder = v8_field(heap, v8_field(heap, holder, 0), layout->map.prototype);
	}
	return 0;
}
