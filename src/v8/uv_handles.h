/* The handles that keep a thread's event loop alive. libuv's structures are part of its ABI. */
#pragma once

#include "v8/isolate.h"

#define UV_HANDLE_TYPES 17
#define MAX_UV_HANDLES (1 << 22)

/* "TCP", "Pipe"...; NULL for a number that is no type. */
const char *uv_handle_name(size_t type);

/* Adds to `counts`. -EAGAIN where the list changed under the walk, and -ENOTSUP without a loop. */
int uv_handles_count(struct v8_heap *reader, const struct v8_isolate *isolate,
		     uint64_t counts[UV_HANDLE_TYPES]);
