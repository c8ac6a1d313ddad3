#include "v8/uv_handles.h"

#include "v8/uv_layout.h"

#define FLAG_CLOSING 3
#define FLAG_ACTIVE 4
#define FLAG_REFERENCED 8
#define FLAG_INTERNAL 16

static const struct {
	const char *name;
	bool counts_when_inactive; /* a socket that is not being read is still open */
	bool is_shared;
} types[UV_HANDLE_TYPES] = {
	[1] = { "Async" },
	[2] = { "Check" },
	[3] = { "FSEvent" },
	[4] = { "FSPoll" },
	[6] = { "Idle", .is_shared = true },
	[7] = { "Pipe", true },
	[8] = { "Poll" },
	[9] = { "Prepare" },
	[10] = { "Process" },
	[12] = { "TCP", true },
	[13] = { "Timer", .is_shared = true },
	[14] = { "TTY", true },
	[15] = { "UDP", true },
	[16] = { "Signal" },
};

const char *uv_handle_name(size_t type)
{
	return type < UV_HANDLE_TYPES ? types[type].name : NULL;
}

bool uv_handle_is_shared(size_t type)
{
	return types[type].is_shared;
}

static bool keeps_loop_alive(const struct uv_handle *handle)
{
	return (handle->flags & (FLAG_REFERENCED | FLAG_CLOSING | FLAG_INTERNAL)) ==
		       FLAG_REFERENCED &&
	       (handle->flags & FLAG_ACTIVE || types[handle->type].counts_when_inactive);
}

int uv_loop_count(struct v8_heap *reader, const struct v8_isolate *isolate, uint64_t limit,
		  struct uv_loop_counts *counts)
{
	uint64_t loop = isolate->loop, head = loop + UV_LOOP_HANDLES, previous = head;
	struct uv_handle handle;

	*counts = (struct uv_loop_counts){};
	if (!loop)
		return -ENOTSUP;
	v8_heap_refresh(reader);
	counts->requests = v8_u32_at(reader, loop + UV_LOOP_REQUESTS);
	for (handle.next = v8_word_at(reader, head); handle.next != head; counts->walked++) {
		uint64_t link = handle.next;

		if (counts->walked == limit)
			return -E2BIG;
		if (memory_read(reader->memory, link - offsetof(struct uv_handle, next), &handle,
				sizeof(handle)) ||
		    handle.loop != loop || handle.previous != previous ||
		    !uv_handle_name(handle.type))
			return -EAGAIN;
		counts->handles[handle.type] += keeps_loop_alive(&handle);
		previous = link;
	}
	return 0;
}

int uv_handles_count(struct v8_heap *reader, const struct v8_isolate *isolate,
		     uint64_t counts[UV_HANDLE_TYPES])
{
	struct uv_loop_counts found;
	int err = uv_loop_count(reader, isolate, MAX_UV_HANDLES, &found);

	for (size_t type = 0; type < UV_HANDLE_TYPES && !err; type++)
		counts[type] += found.handles[type];
	return err;
}
