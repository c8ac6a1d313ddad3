/* The socket family's program for hooks in user space. The cookie says which one fired. */
#pragma once

#include "net/callers.bpf.h"
#include "lib/hook.bpf.h"
#include "net/http2.bpf.h"
#include "net/http_usdt.bpf.h"
#include "net/socket_calls.bpf.h"
#include "net/tls.bpf.h"

/* The descriptor that a hook is for. Negative where it has none, or has nothing to tell. */
static __always_inline int descriptor_of_hook(struct pt_regs *ctx, struct call *call,
					      enum http_hook hook)
{
	if (hook <= TLS_HOOK_WRITE)
		return tls_descriptor(THREAD_PARTS_OF(call), hook);
	if (hook <= HTTP2_HOOK_DATA)
		return http2_descriptor(THREAD_PARTS_OF(call), hook);
	if (hook <= USDT_HOOK_RESPONSE)
		return config.server.enabled ? probe_descriptor(ctx, call->scratch, hook) : -1;
	return config.client.stacks ? descriptor_of_handle(call->scratch->arguments[0]) : -1;
}

/* A known one needs no second look at its file: every system call on it has taken one. */
static __always_inline bool find_hooked_connection(struct call *call, int fd)
{
	call->scratch->key.fd = fd;
	call->connection = lookup_connection(call->scratch);
	return call->connection || find_connection(call) == S_IFSOCK;
}

static __always_inline bool is_caller_hook(enum http_hook hook)
{
	return wants_stacks() && hook > CALLER_HOOK_REUSE;
}

static __always_inline bool hook_needs_stack(const struct call *call, enum http_hook hook)
{
	if (is_caller_hook(hook))
		return hook != CALLER_HOOK_CONNECT;
	if (!call->connection || call->connection->is_opaque)
		return false;
	if (hook == CALLER_HOOK_REUSE)
		return !call->connection->is_server;
	return hook == TLS_HOOK_WRITE && needs_stack(call->connection, DIRECTION_SENT);
}

static __always_inline void on_connection_hook(struct call *call, enum http_hook hook)
{
	if (hook <= TLS_HOOK_WRITE)
		follow_http(PARTS_OF(call),
			    hook == TLS_HOOK_WRITE ? DIRECTION_SENT : DIRECTION_RECEIVED);
	else if (hook <= HTTP2_HOOK_DATA)
		follow_http2(PARTS_OF(call), hook);
	else if (hook == USDT_HOOK_REQUEST)
		on_probed_request(PARTS_OF(call));
	else if (hook == USDT_HOOK_RESPONSE)
		on_probed_response(PARTS_OF(call));
	else if (call->connection) /* uv_ref(handle): an agent takes a socket from its pool */
		call->connection->caller = call->scratch->stack;
}

static __always_inline void take_arguments(struct pt_regs *ctx, struct socket_thread *scratch)
{
	scratch->sp = PT_REGS_SP(ctx);
	scratch->arguments[0] = PT_REGS_PARM1(ctx);
	scratch->arguments[1] = PT_REGS_PARM2(ctx);
	scratch->arguments[2] = PT_REGS_PARM3(ctx);
	scratch->arguments[3] = PT_REGS_PARM4(ctx);
	scratch->arguments[5] = ctx->BY_ARCH(r9, regs[5]);
}

/* One program for all hooks in user space, so that what they share is verified once. */
SEC("uprobe")
int on_http_hook(struct pt_regs *ctx)
{
	enum http_hook hook = hook_cookie(ctx);
	CALL(call);

	if (!hook_hit(ctx, &call.thread) || !begin_call(&call, 0))
		return 0;
	take_arguments(ctx, call.scratch);
	if (!is_caller_hook(hook)) {
		int fd = descriptor_of_hook(ctx, &call, hook);

		if (fd < 0 || !find_hooked_connection(&call, fd) ||
		    (hook <= TLS_HOOK_WRITE && !note_plaintext(PARTS_OF(&call), hook)))
			return 0;
	}
	if (wants_stacks() && hook_needs_stack(&call, hook))
		call.scratch->stack = hook_stack(ctx, &call.thread);
	if (is_caller_hook(hook))
		keep_caller(THREAD_PARTS_OF(&call), hook);
	else
		on_connection_hook(&call, hook);
	return 0;
}
