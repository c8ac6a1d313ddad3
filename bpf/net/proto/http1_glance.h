/*
 * The usual HTTP/1 request and response, each recognised at a glance: one call holds one whole
 * message, and nothing about it is odd. For anything else these say no, and http1.h takes it.
 *
 * Between two requests the application evicts the processor's caches, so what costs here is not
 * instructions but calls, and jumps to cold code. Hence plain loops, and no more of them than
 * needed.
 */
#pragma once

#include "net/proto/http1_header.h"
#include "route_ids.h"

#define GLANCE_PATH_STEPS 16
#define GLANCE_HEAD_STEPS 80

PORTABLE_INLINE uint64_t window_word(const struct input *input, uint64_t at)
{
	return WORD_AT(input->window + bounded(at, INPUT_WINDOW));
}

PORTABLE_INLINE bool ends_head(const struct input *input, uint64_t at)
{
	return STARTS_WITH(window_word(input, at - 4), "\r\n\r\n");
}

/*
 * Leaves in `*shape` a hash of the path that starts at `at`, in which all plain ids are alike.
 * Paths of one shape have one template. Returns where the path ends, or 0 if it is long.
 */
GLOBAL_FUNCTION int glance_at_path(const struct input *input, uint64_t at, uint64_t *shape)
{
	uint64_t segment = 0, length = 0, not_digits = 0, not_hex = 0;

	if (!input || !shape)
		return 0;
	KEEP_ROLLED
	for (int step = 0; step < GLANCE_PATH_STEPS; step++) {
		uint64_t word = window_word(input, at);
		uint32_t size = bytes_before(bytes_below(word, '#' + 1) | bytes_equal(word, '/') |
					     bytes_equal(word, '?'));

		segment = route_mix(segment, first_bytes(word, size));
		not_digits |= first_bytes(bytes_not_digits(word), size);
		not_hex |= first_bytes(bytes_not_hex(word), size);
		length += size;
		at += size;
		if (size == 8)
			continue;
		*shape = route_mix(*shape * 3, is_plain_id(length, not_digits, not_hex)
						       ? VARIABLE_HASH
						       : segment);
		segment = length = not_digits = not_hex = 0;
		word = word >> 8 * size & 0xff;
		if (word != '/')
			return word == ' ' || word == '?' ? at : 0;
		at++;
	}
	return 0;
}

/* From `at` on: whether the head ends with the window, and no header of it announces a body. */
GLOBAL_FUNCTION int is_bare_head(const struct input *input, uint64_t at)
{
	if (!input)
		return false;
	KEEP_ROLLED
	for (int step = 0; step < GLANCE_HEAD_STEPS; step++) {
		const uint8_t *bytes = input->window + bounded(at, INPUT_WINDOW);
		uint64_t first = bytes_equal(WORD_AT(bytes), '\n');
		uint64_t second = bytes_equal(WORD_AT(bytes + 8), '\n'), next;

		if (!(first | second)) {
			at += 16;
			continue;
		}
		at += bytes_before(first) + (bytes_before(first) >> 3) * bytes_before(second) + 1;
		next = window_word(input, at);
		if ((uint8_t)next <= ' ')
			return at + 2 == input->end;
		next = lower_case(next);
		if (next == WORD_OF("content-") || next == WORD_OF("transfer"))
			return false;
	}
	return false;
}

/* The shape of the path, if the window holds one GET without a body and no more; or else 0. */
PORTABLE_INLINE uint64_t glance_at_request(const struct input *input, uint64_t *shape)
{
	uint32_t at;

	if (input->end < sizeof("GET / HTTP/1.1\r\n\r\n") - 1 || input_left(input) != input->end ||
	    !STARTS_WITH(WORD_AT(input->window), "GET /") || !ends_head(input, input->end))
		return 0;
	at = glance_at_path(input, sizeof("GET /") - 1, shape);
	return at && is_bare_head(input, at) ? *shape : 0;
}

/* The number that up to seven digits at the start of `word` make, or UINT64_MAX. */
PORTABLE_INLINE uint64_t number_in(uint64_t word)
{
	uint32_t count = bytes_before(bytes_not_digits(word));

	if (count - 1 >= 7)
		return UINT64_MAX;
	word = (word & EACH_BYTE(15)) << (64 - 8 * count);
	word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
	word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
	return (word * 10000 + (word >> 32)) & 0xffffffff;
}

/*
 * The status, if the input is one whole response to a GET; or else 0. No line is searched for: the
 * Content-Length must be at `length_at`, as it was the last time, and the head must end where that
 * length says it does.
 */
PORTABLE_INLINE uint16_t glance_at_response(const struct input *input, uint64_t length_at)
{
	const uint8_t *line = input->window + bounded(length_at - 1, INPUT_WINDOW);
	uint64_t status = number_in(WORD_AT(input->window + 9)), head = input_left(input);

	if (WORD_AT(input->window) != WORD_OF("HTTP/1.1") || input->window[8] != ' ' ||
	    status - 200 >= 400)
		return 0;
	if (status == 204 || status == 304) {
		length_at = 0;
	} else {
		if (line[0] != '\n' || lower_case(WORD_AT(line + 1)) != WORD_OF("content-") ||
		    lower_case(WORD_AT(line + 9)) != WORD_OF("length: "))
			return 0;
		head -= number_in(WORD_AT(line + 17));
		if (head > input_left(input))
			return 0;
	}
	return head >= length_at + 16 && head <= input->end && ends_head(input, head) ? status : 0;
}
