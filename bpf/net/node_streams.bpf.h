/*
 * From one of Node's objects to the descriptor of the socket under it.
 *
 * Streams are chained by a StreamListener, which starts { vtable, stream }, to a StreamResource,
 * which starts { vtable, listener }. A TLSWrap is both: a resource to its reader, and a listener to
 * its socket. Where a listener lies in an object varies by a few words between versions, so it is
 * searched for, and known by the two pointing at each other.
 */
#pragma once

#include "lib/core.bpf.h"

#define LINK_OFFSET 8
/* In words. Most objects start with an AsyncWrap. */
#define SHORTEST_ASYNC_WRAP 6
#define LONGEST_ASYNC_WRAP 13
#define STREAM_BASE_WORDS 8
#define SMALLEST_STREAM 256
#define LOWEST_ADDRESS 4096

/* Part of libuv's ABI. */
#define UV_HANDLE_TYPE_OFFSET 16
#define UV_STREAM_FD_OFFSET 184
#define UV_NAMED_PIPE 7
#define UV_TCP 12

/* 0 where it cannot be read. */
static __always_inline uint64_t user_word(uint64_t address)
{
	uint64_t word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* The stream that `listener` listens to, or 0 if it is no listener. */
static __always_inline uint64_t stream_of(uint64_t listener)
{
	uint64_t stream = user_word(listener + LINK_OFFSET);

	if (stream < LOWEST_ADDRESS || stream % 8 || user_word(stream + LINK_OFFSET) != listener)
		return 0;
	return stream;
}

/*
 * Which word of `object`, after the `extra` that follow its AsyncWrap, starts its listener to
 * another stream; 0 for none. It goes backwards, as the earlier words hold numbers, and to read
 * through one of those costs a page fault.
 */
GLOBAL_FUNCTION int find_listener(uint64_t object, uint32_t extra)
{
#pragma nounroll
	for (uint32_t word = LONGEST_ASYNC_WRAP; word >= SHORTEST_ASYNC_WRAP; word--) {
		uint64_t stream = stream_of(object + 8ULL * (word + extra));

		if (stream && stream - object >= SMALLEST_STREAM)
			return word + extra;
	}
	return 0;
}

/* `*word` remembers where it was found: all objects of a class are alike. */
static __always_inline uint64_t stream_under(uint64_t object, uint32_t extra, uint8_t *word)
{
	if (!*word)
		*word = find_listener(object, extra);
	return *word ? stream_of(object + 8ULL * *word) : 0;
}

/* The stream under a TLSWrap, given as a StreamResource. 0 if it is another kind. */
static __always_inline uint64_t stream_under_tls(uint64_t stream)
{
	return stream ? stream_of(stream + 8 * STREAM_BASE_WORDS) : 0;
}

/* These are negative where there is none. */
static __always_inline int descriptor_of_handle(uint64_t handle)
{
	int type = user_word(handle + UV_HANDLE_TYPE_OFFSET);

	return type == UV_TCP || type == UV_NAMED_PIPE
		       ? (int)user_word(handle + UV_STREAM_FD_OFFSET)
		       : -1;
}

/* A LibuvStreamWrap has a pointer to the uv_stream_t that it also contains. */
GLOBAL_FUNCTION int descriptor_of_stream(uint64_t stream)
{
	uint64_t handle = stream ? user_word(stream + 8 * STREAM_BASE_WORDS) : 0;

	if (!stream || handle - stream >= SMALLEST_STREAM)
		return -1;
	return user_word(handle + UV_STREAM_FD_OFFSET);
}
