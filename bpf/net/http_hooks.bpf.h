/* The socket family's program for hooks in user space. The cookie says which one fired. */
#pragma once

#include "lib/hook.bpf.h"
#include "net/callers.bpf.h"
#include "net/http2.bpf.h"
#include "net/http_usdt.bpf.h"
#include "net/lookup.bpf.h"
#include "net/socket_calls.bpf.h"
#include "net/tls.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct hook_call);
} hook_calls SEC(".maps");

/* The descriptor that a hook is for. Negative where it has none, or has nothing to tell. */
static __always_inline int descriptor_of_hook(struct pt_regs *ctx, struct hook_call *hit,
					      struct socket_process *process, enum http_hook hook)
{
	if (hook <= TLS_HOOK_WRITE)
		return tls_descriptor(hit, process, hook);
	if (hook <= HTTP2_HOOK_DATA)
		return http2_descriptor(hit, process, hook);
	if (hook <= USDT_HOOK_RESPONSE)
		return config.server.enabled ? probe_descriptor(ctx, hit, hook) : -1;
	return config.client.stacks ? descriptor_of_handle(hit->arguments[0]) : -1;
}

/* A known one needs no second look at its file: the system calls on it have taken one. */
static __always_inline struct connection *hooked_connection(struct call *call, int fd)
{
	struct connection *connection;

	if (fd < 0)
		return NULL;
	call->key.fd = fd;
	connection = lookup_connection(call);
	if (connection || check_descriptor(call, NULL) != S_IFSOCK)
		return connection;
	return lookup_connection(call);
}

static __always_inline bool is_caller_hook(enum http_hook hook)
{
	return wants_stacks() && hook > CALLER_HOOK_REUSE;
}

static __always_inline bool hook_needs_stack(const struct connection *connection,
					     enum http_hook hook)
{
	if (!connection)
		return hook != CALLER_HOOK_CONNECT;
	if (hook == CALLER_HOOK_REUSE)
		return !connection->transport.is_server && connection->protocol <= PROTOCOL_HTTP1;
	return hook == TLS_HOOK_WRITE && http1_needs_stack(connection);
}

static __always_inline void on_connection_hook(struct hook_call *hit, struct connection *connection,
					       enum http_hook hook)
{
	if (hook <= TLS_HOOK_WRITE)
		follow_plaintext(&hit->call, connection, hook);
	else if (hook <= HTTP2_HOOK_DATA)
		follow_http2(hit, connection, hook);
	else if (hook == USDT_HOOK_REQUEST)
		on_probed_request(hit, connection);
	else if (hook == USDT_HOOK_RESPONSE)
		on_probed_response(&hit->call, connection);
	else /* uv_ref(handle): an agent takes a socket from its pool */
		connection->caller = hit->call.stack;
}

static __always_inline void take_arguments(struct pt_regs *ctx, struct hook_call *hit)
{
	hit->sp = PT_REGS_SP(ctx);
	hit->arguments[0] = PT_REGS_PARM1(ctx);
	hit->arguments[1] = PT_REGS_PARM2(ctx);
	hit->arguments[2] = PT_REGS_PARM3(ctx);
	hit->arguments[3] = PT_REGS_PARM4(ctx);
	hit->arguments[5] = ctx->BY_ARCH(r9, regs[5]);
}

static __always_inline void follow_hook(struct pt_regs *ctx, const struct thread *thread,
					struct hook_call *hit, struct thread_state *state,
					struct socket_process *process)
{
	enum http_hook hook = hook_cookie(ctx);
	struct connection *connection = NULL;

	if (hook == LOOKUP_HOOK) {
		on_lookup(&hit->call, &state->sockets, hit->arguments[0]);
		return;
	}
	/* One read can hold the frames of many requests. */
	if (hook > TLS_HOOK_WRITE && hook <= HTTP2_HOOK_DATA)
		leave_route(state, hit->sp);
	if (!is_caller_hook(hook)) {
		connection =
			hooked_connection(&hit->call, descriptor_of_hook(ctx, hit, process, hook));
		if (!connection ||
		    (hook <= TLS_HOOK_WRITE && !note_plaintext(hit, connection, hook)))
			return;
	}
	if (wants_stacks() && hook_needs_stack(connection, hook))
		hit->call.stack = hook_stack(ctx, thread);
	if (connection)
		on_connection_hook(hit, connection, hook);
	else
		keep_caller(hit, &state->sockets, hook);
	enter_route(state, &hit->call, hit->sp);
}

/* One program for all hooks in user space, so that what they share is verified once. */
SEC("uprobe")
int on_http_hook(struct pt_regs *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct socket_process *process;
	struct thread_state *state;
	struct hook_call *hit;
	THREAD(thread);

	if (!hook_hit(ctx, &thread))
		return 0;
	state = state_of(task);
	process = state ? process_of_thread(&state->sockets) : NULL;
	if (!process || !process->is_counting)
		return 0;
	hit = bpf_task_storage_get(&hook_calls, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!hit) {
		count_drop(&thread, FAMILY_SOCKET, DROP_THREAD_UNSEEN);
		return 0;
	}
	begin_call(&hit->call, state, 0, bpf_ktime_get_ns());
	take_arguments(ctx, hit);
	follow_hook(ctx, &thread, hit, state, process);
	return 0;
}
