#include "v8/isolate.h"

#include "v8/uv_layout.h"

#define WORD 8
/* How far into each structure its fields are looked for. */
#define PLATFORM_WITHIN 96
#define TABLE_WITHIN 192
#define STACK_GUARD_WITHIN 128
#define ISOLATE_WITHIN (128 * KIB)
#define BACK_POINTER_WITHIN 256
#define SPACES_WITHIN 512
#define NODE_SPACE_WITHIN 32
#define PLATFORM_DATA_WITHIN 256
/* A list that starts with more entries than this that are not isolates is some other list. */
#define MAX_STRANGERS 16

#define MAX_HANDLE_BLOCKS (1 << 18)
#define HANDLE_STATE_MASK 3
#define HANDLE_STRONG 1

struct handle {
	uint64_t object;
	uint16_t class_id;
	uint8_t index, flags;
	uint64_t data, weak_callback;
};

struct handle_block {
	struct handle handles[256];
	uint64_t next, global_handles, node_space;
};

/* The stack guard is the isolate's first member to point back at it, and its limit follows. */
static uint64_t find_stack_limit(struct v8_heap *reader, uint64_t isolate)
{
	for (uint32_t at = 0; at < STACK_GUARD_WITHIN; at += WORD)
		if (v8_word_at(reader, isolate + at) == isolate)
			return v8_word_at(reader, isolate + at + WORD);
	return 0;
}

/* The heap points back at the isolate, and soon after at spaces that point back at the heap. */
static uint64_t find_heap(struct v8_heap *reader, uint64_t isolate)
{
	for (uint64_t back = isolate; back < isolate + ISOLATE_WITHIN; back += WORD) {
		if (v8_word_at(reader, back) != isolate)
			continue;
		for (uint64_t at = back + WORD; at < back + SPACES_WITHIN; at += WORD) {
			uint64_t heap = v8_space_heap(reader, v8_word_at(reader, at));

			if (heap > isolate && heap <= back && back - heap < BACK_POINTER_WITHIN &&
			    v8_is_address(heap))
				return heap;
		}
	}
	return 0;
}

/* A NodeSpace starts with its GlobalHandles and its first block, which points back at both. */
static bool is_node_space(struct v8_heap *reader, uint64_t space, uint64_t global_handles)
{
	uint64_t block = v8_word_at(reader, space + WORD);

	return v8_word_at(reader, space) == global_handles &&
	       v8_word_at(reader, block + offsetof(struct handle_block, node_space)) == space &&
	       v8_word_at(reader, block + offsetof(struct handle_block, global_handles)) ==
		       global_handles;
}

static uint64_t find_global_handles(struct v8_heap *reader, const struct v8_isolate *isolate)
{
	for (uint64_t at = isolate->heap; at < isolate->address + ISOLATE_WITHIN; at += WORD) {
		uint64_t handles = v8_word_at(reader, at);

		if (!v8_is_address(handles) || v8_word_at(reader, handles) != isolate->address)
			continue;
		for (uint32_t field = WORD; field < NODE_SPACE_WITHIN; field += WORD) {
			uint64_t space = v8_word_at(reader, handles + field);

			if (is_node_space(reader, space, handles))
				return space;
		}
	}
	return 0;
}

/*
 * An entry's value is a pair: a delegate, and the platform's data for the isolate. That has the
 * isolate and then its loop, whose handles point back.
 */
static uint64_t find_loop(struct v8_heap *reader, uint64_t entry, uint64_t isolate)
{
	uint64_t data = v8_word_at(reader, entry + 3 * WORD);

	for (uint64_t at = data; at < data + PLATFORM_DATA_WITHIN; at += WORD) {
		uint64_t loop, handle;

		if (v8_word_at(reader, at) != isolate)
			continue;
		loop = v8_word_at(reader, at + WORD);
		handle = v8_word_at(reader, loop + UV_LOOP_HANDLES) -
			 offsetof(struct uv_handle, next);
		if (loop && v8_word_at(reader, handle + offsetof(struct uv_handle, loop)) == loop)
			return loop;
	}
	return 0;
}

/* Returns 1 where the entry's key is an isolate, whether new or known. */
static int add_isolate(struct v8_heap *reader, uint64_t entry, v8_isolates *isolates)
{
	uint64_t address = v8_word_at(reader, entry + WORD);
	struct v8_isolate isolate = { address };

	vec_for_each(known, isolates) {
		if (known->address != address)
			continue;
		/* Any object that starts with an isolate can have passed for its entry before. */
		known->loop = known->loop ?: find_loop(reader, entry, address);
		return 1;
	}
	if (v8_is_address(address))
		isolate.stack_limit = find_stack_limit(reader, address);
	if (isolate.stack_limit && isolate.stack_limit != address)
		isolate.heap = find_heap(reader, address);
	if (!isolate.heap)
		return 0;
	if (isolates->count >= MAX_ISOLATES)
		return -E2BIG;
	isolate.global_handles = find_global_handles(reader, &isolate);
	isolate.loop = find_loop(reader, entry, address);
	return vec_push(isolates, isolate) ? 1 : -ENOMEM;
}

/* An unordered_map links all its entries in one list. Each is the next entry, then the key. */
static int follow_entries(struct v8_heap *reader, uint64_t entry, v8_isolates *isolates)
{
	for (size_t count = 0, strangers = 0;
	     v8_is_address(entry) && count <= MAX_ISOLATES && strangers < MAX_STRANGERS; count++) {
		int result = add_isolate(reader, entry, isolates);

		if (result < 0)
			return result;
		strangers = result ? 0 : strangers + 1;
		entry = v8_word_at(reader, entry);
	}
	return 0;
}

int v8_isolates_find(struct v8_heap *reader, uint64_t platform, v8_isolates *isolates)
{
	int err = 0;

	for (uint32_t field = 0; field < PLATFORM_WITHIN; field += WORD) {
		uint64_t owner = v8_word_at(reader, platform + field);

		for (uint32_t at = 0; v8_is_address(owner) && at < TABLE_WITHIN && !err; at += WORD)
			err = follow_entries(reader, v8_word_at(reader, owner + at), isolates);
	}
	return err;
}

int v8_words_read(struct memory *memory, uint64_t start, uint64_t end, v8_words *words)
{
	size_t count = (end - start) / WORD;

	words->count = 0;
	if (!vec_reserve(words, count))
		return -ENOMEM;
	if (count && memory_read(memory, start, words->items, count * WORD))
		return -EFAULT;
	words->count = count;
	return 0;
}

uint64_t v8_entry_frame(struct memory *memory, const v8_words *isolate_words, uint64_t start,
			uint64_t end)
{
	uint64_t frame = 0, marker;

	vec_for_each(word, isolate_words)
		if (*word > MAX(start, frame) && *word < end && v8_is_address(*word) &&
		    !memory_read(memory, *word - WORD, &marker, WORD) && v8_is_entry_marker(marker))
			frame = *word;
	return frame;
}

int v8_isolate_strong_handles(struct memory *memory, const struct v8_isolate *isolate,
			      v8_words *objects)
{
	struct handle_block block;
	uint64_t landmark = 0; /* meeting it again shows a circle */

	if (memory_read(memory, isolate->global_handles + WORD, &block.next, WORD))
		return -EAGAIN;
	for (size_t count = 1; block.next; count++) {
		if (count > MAX_HANDLE_BLOCKS)
			return -E2BIG;
		if (block.next == landmark)
			return -EAGAIN;
		if (!(count & (count - 1)))
			landmark = block.next;
		if (memory_read(memory, block.next, &block, sizeof(block)) ||
		    block.node_space != isolate->global_handles)
			return -EAGAIN;
		array_for_each(handle, block.handles)
			if ((handle->flags & HANDLE_STATE_MASK) == HANDLE_STRONG &&
			    !vec_push(objects, handle->object))
				return -ENOMEM;
	}
	return 0;
}
