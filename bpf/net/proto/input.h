/*
 * The bytes of one call, as a protocol sees them. They stay in the target's memory: what must be
 * looked at is copied through a small window, and the rest is stepped over unread.
 *
 * The includer defines input_fetch().
 */
#pragma once

#include "portable.h"

#define INPUT_WINDOW 1024
/* A protocol may look this far ahead of its place, and carry less than this over to the next call.
 */
#define INPUT_LOOKAHEAD 128

/* Copies from the target. Returns 0 or a negative errno. */
static long input_fetch(void *out, uint32_t size, uint64_t address);

struct input {
	uint64_t address, buffer_left; /* what follows the window */
	uint64_t vectors,
		vectors_left; /* further struct iovecs, and how many of their bytes count */
	uint32_t at, end;     /* in the window */
	uint8_t window[INPUT_WINDOW + 2 * INPUT_LOOKAHEAD];
};

PORTABLE_INLINE void input_from_buffer(struct input *input, uint64_t address, uint64_t size)
{
	input->address = address;
	input->buffer_left = size;
	input->vectors_left = input->at = input->end = 0;
}

/* The first `size` bytes of the struct iovecs at `address`. */
PORTABLE_INLINE void input_from_vectors(struct input *input, uint64_t address, uint64_t size)
{
	input->vectors = address;
	input->vectors_left = size;
	input->buffer_left = input->at = input->end = 0;
}

/* Past input_available() the bytes are left over from earlier calls. */
PORTABLE_INLINE const uint8_t *input_bytes(const struct input *input)
{
	return input->window + bounded(input->at, INPUT_WINDOW);
}

PORTABLE_INLINE uint32_t input_available(const struct input *input)
{
	return input->end - input->at;
}

/* In the window and beyond it. */
PORTABLE_INLINE uint64_t input_left(const struct input *input)
{
	return input_available(input) + input->buffer_left + input->vectors_left;
}

PORTABLE_INLINE uint64_t take_from(uint64_t *left, uint64_t wanted)
{
	uint64_t count = wanted < *left ? wanted : *left;

	*left -= count;
	return count;
}

/* These return false where the target's memory cannot be read. */
PORTABLE_INLINE bool input_next_buffer(struct input *input)
{
	struct {
		uint64_t address, size;
	} vector;

	if (input_fetch(&vector, sizeof(vector), input->vectors))
		return false;
	input->vectors += sizeof(vector);
	input->address = vector.address;
	input->buffer_left = take_from(&input->vectors_left, vector.size);
	return true;
}

/* Refills the window from a buffer that is not empty, after the `kept` bytes at its start. */
PORTABLE_INLINE bool input_fill(struct input *input, uint32_t kept)
{
	uint64_t size = take_from(&input->buffer_left, INPUT_WINDOW - kept);

	input->at = 0;
	input->end = kept + size;
	input->address += size;
	return !input_fetch(input->window + bounded(kept, INPUT_LOOKAHEAD),
			    bounded(size - 1, INPUT_WINDOW) + 1, input->address - size);
}

/* Fills an empty window from the first buffer. */
PORTABLE_INLINE bool input_open(struct input *input)
{
	return (input->buffer_left || input_next_buffer(input)) && input->buffer_left &&
	       input_fill(input, 0);
}

/* Steps over as much of `*length` as it can without input_next_buffer(). */
PORTABLE_INLINE void input_skip(struct input *input, uint64_t *length)
{
	uint64_t beyond;

	input->at += take_from(length, input_available(input));
	beyond = take_from(length, input->buffer_left);
	input->address += beyond;
	input->buffer_left -= beyond;
	if (*length >= input->vectors_left)
		*length -= take_from(&input->vectors_left, *length);
}
