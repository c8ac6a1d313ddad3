#include "v8/census/shape.h"

#define WORD 8
#define PROPERTY_ARRAY_LENGTH_MASK 1023
#define DESCRIPTOR_SIZE (3 * WORD)
/* Machine code and bytecode follow a header of at most this many references. */
#define CODE_HEADER_WORDS 6
/* Node keeps a string outside the heap from this length. Shorter external ones are in its binary.
 */
#define NODE_EXTERNAL_STRING 0xfbee9
#define MAX_BUFFER_LENGTH (1ULL << 40)

static bool is_within(int type, int32_t first, int32_t last)
{
	return type >= first && type <= last;
}

/* Hash tables are numbered between the two. */
static bool is_fixed_array(const struct v8_layout *layout, int type)
{
	return is_within(type, layout->type.fixed_array, layout->type.byte_array - 1);
}

static enum v8_kind kind_of(const struct v8_shapes *shapes, int type)
{
	const struct v8_layout *layout = shapes->reader.layout;
	const __typeof__(shapes->objects->type) *types = &shapes->objects->type;

	if (type < layout->type.first_nonstring)
		return V8_KIND_STRING;
	if (is_within(type, types->first_function, types->last_function))
		return V8_KIND_FUNCTION;
	if (type >= types->proxy)
		return V8_KIND_OBJECT;
	if (is_within(type, types->first_context, types->last_context))
		return type == types->native_context ? V8_KIND_SYSTEM : V8_KIND_CONTEXT;
	if (type == types->heap_number || type == types->bigint)
		return V8_KIND_NUMBER;
	if (type == types->symbol)
		return V8_KIND_SYMBOL;
	if (is_fixed_array(layout, type) || type == types->double_array ||
	    type == types->property_array)
		return V8_KIND_STORAGE;
	if (type == types->cell || type == types->context_cell || type == types->property_cell ||
	    type == types->promise_reaction || type == types->promise_capability)
		return V8_KIND_LINK;
	if (type == types->filler || type == types->free_space)
		return V8_KIND_FREE;
	if (type == layout->type.code || type == layout->type.instruction_stream ||
	    type == layout->type.bytecode || type == layout->type.shared ||
	    type == layout->type.scope_info || type == types->feedback_vector)
		return V8_KIND_CODE;
	return V8_KIND_SYSTEM;
}

static void set_sizing(struct v8_shape *shape, enum v8_sizing sizing, int32_t header, int32_t unit)
{
	shape->sizing = sizing;
	shape->header = header;
	shape->unit = unit;
	if (unit < WORD && sizing != V8_SIZE_TO_NEXT_MAP)
		shape->reference_words = 1;
}

static void choose_sizing(const struct v8_shapes *shapes, struct v8_shape *shape)
{
	const struct v8_layout *layout = shapes->reader.layout;
	const __typeof__(shapes->objects->type) *types = &shapes->objects->type;
	int type = shape->type, data = layout->array.data;

	if (shape->kind == V8_KIND_STRING)
		set_sizing(shape, V8_SIZE_STRING, layout->string.characters,
			   type & layout->string.one_byte_tag ? 1 : 2);
	else if (type == layout->type.byte_array || type == layout->type.trusted_byte_array)
		set_sizing(shape, V8_SIZE_ARRAY, data, 1);
	else if (type == layout->type.bytecode)
		set_sizing(shape, V8_SIZE_ARRAY, layout->bytecode.data, 1);
	else if (type == types->free_space)
		set_sizing(shape, V8_SIZE_ARRAY, 0, shapes->objects->free_space_unit);
	else if (type == types->property_array)
		set_sizing(shape, V8_SIZE_PROPERTIES, data, WORD);
	else if (type == types->descriptors)
		set_sizing(shape, V8_SIZE_DESCRIPTORS, shapes->objects->descriptors.first,
			   DESCRIPTOR_SIZE);
	else if (type == types->bigint)
		set_sizing(shape, V8_SIZE_BIGINT, data, WORD);
	else if (type == types->weak_array_list || type == types->array_list ||
		 type == types->native_context)
		set_sizing(shape, V8_SIZE_ARRAY, data + WORD, WORD);
	else if (shape->kind == V8_KIND_STORAGE || shape->kind == V8_KIND_CONTEXT ||
		 type == layout->type.weak_fixed_array || type == types->embedder_data ||
		 type == types->feedback_cells || type == layout->type.trusted_fixed_array ||
		 type == layout->type.protected_fixed_array ||
		 type == layout->type.trusted_weak_fixed_array)
		set_sizing(shape, V8_SIZE_ARRAY, data, WORD);
	else
		set_sizing(shape, V8_SIZE_TO_NEXT_MAP, WORD, 0);
}

struct v8_shape v8_shape_read(struct v8_shapes *shapes, uint64_t word)
{
	struct v8_heap *reader = &shapes->reader;
	const struct v8_layout *layout = reader->layout;
	struct v8_shape shape = { word };

	if (v8_type(reader, word) != shapes->objects->type.map)
		return (struct v8_shape){};
	shape.type = v8_field_u32(reader, word, layout->map.type);
	shape.kind = kind_of(shapes, shape.type);
	shape.header = (uint8_t)v8_field_u32(reader, word, layout->map.size_in_words) * WORD;
	if (!shape.header)
		choose_sizing(shapes, &shape);
	if (shape.kind == V8_KIND_NUMBER || shape.type == shapes->objects->type.double_array)
		shape.reference_words = 1;
	else if (shape.sizing != V8_SIZE_FIXED &&
		 (shape.type == layout->type.code || shape.type == layout->type.bytecode ||
		  shape.type == layout->type.instruction_stream))
		shape.reference_words = CODE_HEADER_WORDS;
	return shape;
}

static uint64_t length_of(const struct v8_shape *shape, uint64_t word)
{
	uint32_t length = v8_is_smi(word) ? word >> 32 : (uint32_t)word;

	switch (shape->sizing) {
	case V8_SIZE_STRING:
		return word >> 32;
	case V8_SIZE_PROPERTIES:
		return length & PROPERTY_ARRAY_LENGTH_MASK;
	case V8_SIZE_DESCRIPTORS:
		return (uint16_t)word;
	case V8_SIZE_BIGINT:
		return (uint32_t)word >> 1;
	default:
		return length;
	}
}

bool v8_object_measure(struct v8_shapes *shapes, struct v8_object *object, size_t held,
		       uint64_t room)
{
	struct v8_shape shape = v8_shape_of(shapes, object->words[0]);
	uint64_t size = shape.header;

	if (!shape.map)
		return false;
	if (shape.sizing == V8_SIZE_TO_NEXT_MAP) {
		while (size < MIN(held * WORD, room) &&
		       !v8_shape_of(shapes, object->words[size / WORD]).map)
			size += WORD;
	} else if (shape.sizing != V8_SIZE_FIXED) {
		if (held < 2)
			return false;
		size += length_of(&shape, object->words[1]) * shape.unit;
	}
	object->shape = shape;
	object->size = (size + WORD - 1) / WORD * WORD;
	return size && object->size <= room;
}

uint64_t v8_object_external_bytes(const struct v8_shapes *shapes, const struct v8_object *object)
{
	const struct v8_layout *layout = shapes->reader.layout;
	int type = object->shape.type;
	uint64_t length;

	if (type == shapes->objects->type.array_buffer) {
		length = v8_object_field(object, shapes->objects->array_buffer.length);
		/* A short typed array keeps its contents in the heap. */
		if (!v8_object_field(object, shapes->objects->array_buffer.data))
			return 0;
		return length < MAX_BUFFER_LENGTH ? length : 0;
	}
	if (object->shape.kind != V8_KIND_STRING ||
	    (type & layout->string.representation_mask) != layout->string.external_tag)
		return 0;
	length = v8_object_field(object, layout->string.length) >> 32;
	if (length < NODE_EXTERNAL_STRING)
		return 0;
	return type & layout->string.one_byte_tag ? length : 2 * length;
}
