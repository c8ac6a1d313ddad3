/* WebSocket frames (RFC 6455), as far as their first bytes. No payload is looked at. */
#pragma once

#include "net/proto/input.h"

#define WEBSOCKET_FINAL 0x80
#define WEBSOCKET_COMPRESSED 0x40
#define WEBSOCKET_MASKED 0x80
/* A bit for each opcode: text and binary; and close, ping and pong. */
#define WEBSOCKET_MESSAGES 0x0006
#define WEBSOCKET_CONTROLS 0x0700

/* Of the frame that starts here, with its head. 0 unless it is all of a message, or a control. */
PORTABLE_INLINE uint64_t websocket_frame_size(const struct input *input, bool is_from_client)
{
	const uint8_t *head = input_bytes(input);
	uint8_t opcode = (head[0] & ~WEBSOCKET_COMPRESSED) ^ WEBSOCKET_FINAL;
	uint64_t length = head[1] & ~WEBSOCKET_MASKED, size = is_from_client ? 6 : 2;

	if (input_available(input) < 2 || opcode > 15 ||
	    !((WEBSOCKET_MESSAGES | WEBSOCKET_CONTROLS) >> opcode & 1) ||
	    head[1] >> 7 != is_from_client)
		return 0;
	if (length < 126)
		return size + length;
	if (length == 126)
		return input_available(input) < 4 ? 0 : size + 2 + (head[2] << 8 | head[3]);
	return input_available(input) < 10
		       ? 0
		       : size + 8 + (uint32_t)__builtin_bswap64(WORD_AT(head + 2));
}

/* For a connection whose upgrade was not seen: whether the input is exactly one frame. */
PORTABLE_INLINE bool websocket_detect(const struct input *input, bool is_from_client)
{
	uint64_t size = websocket_frame_size(input, is_from_client);

	return size && size == input_left(input);
}

/* Steps over a client's frame in one buffer, and counts it if it is a message. False at the end. */
PORTABLE_INLINE bool websocket_step(struct input *input, uint32_t *messages)
{
	uint64_t size;

	/* Each head is fetched afresh, so that none is cut by the window's end. */
	input->address -= input_available(input);
	input->buffer_left += input_available(input);
	if (!input->buffer_left || !input_fill(input, 0))
		return false;
	size = websocket_frame_size(input, true);
	if (!size)
		return false;
	*messages += WEBSOCKET_MESSAGES >> (input->window[0] & 15) & 1;
	input_skip(input, &size);
	return true;
}
