#include "v8/heap.h"

#include <string.h>

#define WEAK_BIT 2
/* V8's own kinds of object are numbered below JavaScript's, and their maps never move or die. */
#define FIRST_MOVING_MAP_TYPE 512

void v8_heap_refresh(struct v8_heap *heap)
{
	memset(heap->block_addresses, 0, sizeof(heap->block_addresses));
}

static void read_aligned(struct v8_heap *heap, uint64_t address, void *out, size_t size)
{
	uint64_t block = address / V8_BLOCK_SIZE * V8_BLOCK_SIZE;
	size_t slot = address / V8_BLOCK_SIZE % V8_BLOCKS;

	if (!block || address % size)
		return;
	if (heap->block_addresses[slot] != block) {
		heap->block_addresses[slot] = 0;
		if (memory_read(heap->memory, block, heap->blocks[slot], V8_BLOCK_SIZE))
			return;
		heap->block_addresses[slot] = block;
	}
	memcpy(out, &heap->blocks[slot][address - block], size);
}

uint64_t v8_word_at(struct v8_heap *heap, uint64_t address)
{
	uint64_t word = 0;

	read_aligned(heap, address, &word, sizeof(word));
	return word;
}

uint32_t v8_u32_at(struct v8_heap *heap, uint64_t address)
{
	uint32_t number = 0;

	read_aligned(heap, address, &number, sizeof(number));
	return number;
}

uint64_t v8_field(struct v8_heap *heap, uint64_t object, int64_t offset)
{
	return v8_is_pointer(object) ? v8_word_at(heap, object - 1 + offset) : 0;
}

uint32_t v8_field_u32(struct v8_heap *heap, uint64_t object, int64_t offset)
{
	return v8_is_pointer(object) ? v8_u32_at(heap, object - 1 + offset) : 0;
}

int v8_map_type(struct v8_heap *heap, uint64_t map)
{
	__typeof__(&heap->maps[0]) known = &heap->maps[map / 8 % V8_KNOWN_MAPS];
	uint64_t meta_map;
	int type;

	if (!v8_is_pointer(map))
		return -1;
	if (known->address == map)
		return known->type;
	/* A map's map is its own map, or has one that is. */
	meta_map = v8_field(heap, v8_field(heap, map, 0), 0);
	if (!meta_map || v8_field(heap, meta_map, 0) != meta_map)
		return -1;
	type = (uint16_t)v8_field_u32(heap, map, heap->layout->map.type);
	if (type < FIRST_MOVING_MAP_TYPE) {
		known->address = map;
		known->type = type;
	}
	return type;
}

int v8_type(struct v8_heap *heap, uint64_t object)
{
	return v8_map_type(heap, v8_field(heap, object, 0));
}

/* V8 is changing lengths from small integers to plain ones, with zero in the other half. */
uint32_t v8_array_length(struct v8_heap *heap, uint64_t array)
{
	uint64_t word = v8_field(heap, array, heap->layout->array.length);

	return v8_is_smi(word) ? word >> 32 : (uint32_t)word;
}

static bool is_array(const struct v8_layout *layout, int type)
{
	return type == layout->type.fixed_array || type == layout->type.trusted_fixed_array ||
	       type == layout->type.protected_fixed_array ||
	       type == layout->type.weak_fixed_array ||
	       type == layout->type.trusted_weak_fixed_array;
}

uint64_t v8_array_at(struct v8_heap *heap, uint64_t array, uint32_t index)
{
	uint64_t word;

	if (!is_array(heap->layout, v8_type(heap, array)) || index >= v8_array_length(heap, array))
		return 0;
	word = v8_field(heap, array, heap->layout->array.data + (int64_t)index * 8);
	return word & 1 ? word & ~(uint64_t)WEAK_BIT : word;
}

bool v8_read_bytes(struct v8_heap *heap, uint64_t address, size_t size, struct v8_bytes *bytes)
{
	*bytes = (struct v8_bytes){ size <= MAX_V8_BYTES ? malloc(size + 1) : NULL, size };
	if (bytes->data && (!size || !memory_read(heap->memory, address, bytes->data, size)))
		return true;
	free(bytes->data);
	*bytes = (struct v8_bytes){};
	return false;
}

bool v8_read_byte_array(struct v8_heap *heap, uint64_t array, struct v8_bytes *bytes)
{
	const struct v8_layout *layout = heap->layout;
	int type = v8_type(heap, array);

	*bytes = (struct v8_bytes){};
	return (type == layout->type.byte_array || type == layout->type.trusted_byte_array) &&
	       v8_read_bytes(heap, array - 1 + layout->array.data, v8_array_length(heap, array),
			     bytes);
}

bool v8_take_varint(const uint8_t **at, const uint8_t *end, uint64_t *number)
{
	*number = 0;
	for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
		uint8_t byte = *(*at)++;

		*number |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}
