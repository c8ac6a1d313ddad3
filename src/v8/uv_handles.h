/* The handles that keep a thread's event loop alive. */
#pragma once

#include "v8/isolate.h"

#define UV_HANDLE_TYPES 17
#define MAX_UV_HANDLES (1 << 22)

/* "TCP", "Pipe"...; NULL for a number that is no type. */
const char *uv_handle_name(size_t type);

struct uv_loop_counts {
	uint64_t handles[UV_HANDLE_TYPES];
	uint64_t requests;
	uint64_t walked; /* every handle, also those that keep nothing alive */
};

/* Whether one handle of that type stands for all of JavaScript's timers or immediates. */
bool uv_handle_is_shared(size_t type);

/* As uv_handles_count(), but it replaces `counts`, and gives -E2BIG past `limit` handles. */
int uv_loop_count(struct v8_heap *reader, const struct v8_isolate *isolate, uint64_t limit,
		  struct uv_loop_counts *counts);
/* Adds to `counts`. -EAGAIN where the list changed under the walk, and -ENOTSUP without a loop. */
int uv_handles_count(struct v8_heap *reader, const struct v8_isolate *isolate,
		     uint64_t counts[UV_HANDLE_TYPES]);
