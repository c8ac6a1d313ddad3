/*
 * Who made a request or a connection. Node writes and connects some ticks after it was asked to,
 * when the caller's frames are gone, so the stack is taken where the caller gets its socket or its
 * HTTP/2 stream, and kept until then. These hooks are in place only while stacks are wanted.
 */
#pragma once

#include "net/hook_call.bpf.h"
#include "net/node_streams.bpf.h"

#define MAX_CALLERS 2048

struct caller_key {
	uint32_t pid, stream_id;
	uint64_t object;
};

/* Many are never asked for, such as those of accepted sockets. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_CALLERS);
	__type(key, struct caller_key);
	__type(value, uint64_t);
} callers SEC(".maps");

/* The stack that was kept for it, or 0. */
static __always_inline uint64_t take_caller(const struct call *call, uint64_t object,
					    uint32_t stream_id)
{
	struct caller_key key = { call->key.pid, stream_id, object };
	const uint64_t *found = bpf_map_lookup_elem(&callers, &key);
	uint64_t stack = found ? *found : 0;

	if (found)
		bpf_map_delete_elem(&callers, &key);
	return stack;
}

/*
 * CALLER_HOOK_SOCKET:   uv_tcp_init(loop, handle)
 * CALLER_HOOK_CONNECT:  uv_tcp_connect(request, handle)
 * CALLER_HOOK_STREAM:   Http2Stream::Http2Stream(this, session, object, id)
 * CALLER_HOOK_RESPONSE: nghttp2_submit_response(session, id)
 */
GLOBAL_FUNCTION int keep_caller(const struct hook_call *hit, struct socket_thread *thread, int hook)
{
	const uint64_t *arguments;
	struct caller_key key;
	uint64_t stack;

	if (!hit || !thread)
		return 0;
	arguments = hit->arguments;
	if (hook == CALLER_HOOK_CONNECT) {
		thread->connecting_from = take_caller(&hit->call, arguments[1], 0);
		return 0;
	}
	key = (struct caller_key){ thread->pid, 0, arguments[1] };
	if (hook == CALLER_HOOK_STREAM)
		key.stream_id = arguments[3];
	else if (hook == CALLER_HOOK_RESPONSE)
		key = (struct caller_key){ thread->pid, arguments[1], arguments[0] };
	stack = hit->call.stack;
	bpf_map_update_elem(&callers, &key, &stack, BPF_ANY);
	return 0;
}
