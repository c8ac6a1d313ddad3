/* The general path: any system call on a descriptor of a watched process. */
#pragma once

#include "lib/stack.bpf.h"
#include "net/lifecycle.bpf.h"
#include "net/quick.bpf.h"
#include "net/socket_calls.bpf.h"

/* The stack, if one is wanted. */
static __always_inline void take_stack(struct call *call, bool is_wanted)
{
	struct thread thread = {};

	if (is_wanted && known_task(bpf_get_current_task_btf(), &thread))
		call->stack = capture_stack(NULL, &thread, 0);
}

/* Whether it needs no look at its file: the read was of this socket, or the write answers one. */
static __always_inline bool is_surely_current(const struct connection *connection,
					      const struct socket_thread *thread, bool receives)
{
	if (receives)
		return connection->transport.sock == thread->stamp.sock;
	return connection->transport.is_server && pending(connection);
}

/* Returns whether its bytes are for a protocol to see. */
GLOBAL_FUNCTION int note_transfer(struct call *call, struct connection *connection,
				  const struct socket_thread *thread, int receives)
{
	struct socket_process *process = call ? process_in(call->slot) : NULL;
	struct transport *transport;

	if (!process || !connection || !thread)
		return false;
	transport = &connection->transport;
	if (receives) {
		note_read(call, connection, &thread->stamp);
		if (config.db.enabled && transport->is_tls)
			db_note_ciphertext(call, connection, process);
	} else {
		call->now = departure(connection, call->now);
		if (transport->is_tls) {
			take_from(&connection->tls.unencrypted, call->size);
			if (!connection->tls.unencrypted)
				finish_unsent(call, connection);
		}
	}
	transport->active_at = call->now;
	follow_net(call, connection, &process->totals, receives);
	if (connection->protocol == PROTOCOL_WEBSOCKET && receives && transport->is_server)
		websocket_feed(call, connection);
	return !transport->is_tls;
}

static __always_inline void on_transfer(struct call *call, const struct socket_thread *thread,
					bool receives)
{
	struct connection *connection = lookup_connection(call);
	struct socket_process *process = process_in(call->slot);
	int file_type;

	if (!connection || !is_surely_current(connection, thread, receives)) {
		file_type = check_descriptor(call, connection);
		if (file_type == S_IFIFO && config.net.enabled && process)
			count_bytes(&process->totals, SOCKET_PIPE, receives, call->size);
		connection = file_type == S_IFSOCK ? lookup_connection(call) : NULL;
	}
	if (!connection || !note_transfer(call, connection, thread, receives))
		return;
	take_stack(call, wants_stacks() && !receives && http1_needs_stack(connection));
	feed_protocol(call, connection, receives);
	if (config.has_quick_path)
		judge_ordinary(connection);
}

static __always_inline bool is_opening(const struct system_call *made)
{
	if (made->type == CALL_GET_OPTION)
		return !made->result && (int)made->second == SOL_SOCKET &&
		       (int)made->third == SO_ERROR;
	if (made->type == CALL_CONNECT)
		return made->result != -EALREADY && made->result != -EISCONN;
	return made->result >= 0;
}

static __always_inline void on_opening(struct call *call, struct socket_thread *thread,
				       const struct system_call *made)
{
	if (check_descriptor(call, lookup_connection(call)) != S_IFSOCK)
		return;
	take_stack(call,
		   made->type == CALL_CONNECT
			   ? (config.net.stacks || config.client.stacks) && !thread->connecting_from
			   : config.net.stacks && made->type == CALL_ACCEPT);
	if (made->type == CALL_ACCEPT)
		on_accept(call, lookup_connection(call));
	else if (made->type == CALL_CONNECT)
		on_connect(call, lookup_connection(call), thread, made->second, -made->result);
	else
		on_connect_result(call, lookup_connection(call), thread, made->fourth);
}

GLOBAL_FUNCTION int follow_call(struct system_call *made, struct socket_thread *thread)
{
	struct call *call;

	if (!made || !thread)
		return 0;
	call = &made->call;
	if (made->type >= CALL_BUFFER && made->result > 0) {
		if (made->type >= CALL_MESSAGE)
			describe_messages(call, made->type & ~CALL_RECEIVES, made->second);
		call->is_foreign = !is_plain_transfer(made->type) && call->key.tid != call->key.pid;
		if (!is_peek(made))
			on_transfer(call, thread, made->type & CALL_RECEIVES);
	} else if (made->type >= CALL_BUFFER) {
		if (made->result || made->type & CALL_RECEIVES)
			on_transfer_error(lookup_connection(call), -made->result);
	} else if (made->type == CALL_CLOSE) {
		on_close(call, lookup_connection(call), thread);
	} else if (made->type == CALL_SHUTDOWN) {
		on_shutdown(call, lookup_connection(call));
	} else if (is_opening(made)) {
		on_opening(call, thread, made);
	}
	return 0;
}
