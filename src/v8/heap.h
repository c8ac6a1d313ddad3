/*
 * Reading V8's objects while the collector moves them. Any word may be garbage, and a read that
 * fails gives 0, which is no object, so a chain of reads needs one check at its end.
 */
#pragma once

#include "target/memory.h"
#include "v8/layout.h"

#define V8_BLOCK_SIZE 256
#define V8_BLOCKS 16
#define V8_KNOWN_MAPS 64

struct v8_heap {
	struct memory *memory;
	const struct v8_layout *layout;
	/* So that the fields of one object cost one system call. */
	uint64_t block_addresses[V8_BLOCKS];
	uint8_t blocks[V8_BLOCKS][V8_BLOCK_SIZE];
	struct {
		uint64_t address;
		int type;
	} maps[V8_KNOWN_MAPS];
	/* How many flag bits a position table puts under each offset; 0 until one has shown it. */
	unsigned position_flag_bits;
};

static inline bool v8_is_pointer(uint64_t word)
{
	return (word & 7) == 1 && word >> 16 && !(word >> 56);
}

/* Whether it may be an untagged pointer, as to one of V8's C++ objects. */
static inline bool v8_is_address(uint64_t word)
{
	return v8_is_pointer(word + 1);
}

static inline bool v8_is_smi(uint64_t word)
{
	return !(uint32_t)word;
}

static inline int32_t v8_smi(uint64_t word)
{
	return (int32_t)(word >> 32);
}

/* The next reads see the target as it is now. */
void v8_heap_refresh(struct v8_heap *heap);

/* At a plain, aligned address. */
uint64_t v8_word_at(struct v8_heap *heap, uint64_t address);
uint32_t v8_u32_at(struct v8_heap *heap, uint64_t address);

/* Of a tagged object. */
uint64_t v8_field(struct v8_heap *heap, uint64_t object, int64_t offset);
uint32_t v8_field_u32(struct v8_heap *heap, uint64_t object, int64_t offset);
/* -1 for what is not an object. */
int v8_type(struct v8_heap *heap, uint64_t object);
/* The type of the objects that have this map, or -1. */
int v8_map_type(struct v8_heap *heap, uint64_t map);

uint32_t v8_array_length(struct v8_heap *heap, uint64_t array);
/* Of any kind of fixed array, with a weak reference made strong. 0 when out of bounds. */
uint64_t v8_array_at(struct v8_heap *heap, uint64_t array, uint32_t index);

struct v8_bytes {
	uint8_t *data; /* the caller frees it */
	size_t size;
};

#define MAX_V8_BYTES (16 * MIB)

bool v8_read_bytes(struct v8_heap *heap, uint64_t address, size_t size, struct v8_bytes *bytes);
/* The contents of a byte array. False for anything else. */
bool v8_read_byte_array(struct v8_heap *heap, uint64_t array, struct v8_bytes *bytes);

/* Takes one unsigned LEB128 number from the front of [*at, end). */
bool v8_take_varint(const uint8_t **at, const uint8_t *end, uint64_t *number);
