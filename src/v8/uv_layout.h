/* libuv's loop and handles, which are part of its ABI. */
#pragma once

#include <stdint.h>

/* Offsets in uv_loop_t. */
#define UV_LOOP_HANDLES 16
#define UV_LOOP_REQUESTS 32

struct uv_handle {
	uint64_t data, loop;
	uint32_t type;
	uint64_t close_callback, next, previous, reserved[4], next_closing;
	uint32_t flags;
};
