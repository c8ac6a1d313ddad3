/* How connections begin and end. */
#pragma once

#include "net/net.bpf.h"

/* This is surer than what the socket shows: a client may have bound an address. */
static __always_inline void note_opening(const struct call *call, struct connection *connection,
					 bool is_server)
{
	connection->transport.is_server = is_server;
	connection->life.is_fresh = connection->http1.is_in_step = true;
	connection->life.opened_from = call->stack;
	expect_protocol(connection, call->key.fd);
}

static __always_inline void note_connected(const struct call *call, struct connection *connection)
{
	connection->life.is_connecting = false;
	if (config.net.enabled && connection->transport.kind == SOCKET_TCP &&
	    !connection->transport.is_counted && count_connection(call, connection) &&
	    config.net.stacks && connection->life.is_fresh)
		count_stack(config.net.slot, connection->life.opened_from, 0);
}

GLOBAL_FUNCTION int on_accept(const struct call *call, struct connection *connection)
{
	if (!call || !connection)
		return 0;
	note_opening(call, connection, true);
	note_connected(call, connection);
	return 0;
}

/* `address` is the call's struct sockaddr: a socket forgets its peer when a connect() fails. */
GLOBAL_FUNCTION int on_connect(const struct call *call, struct connection *connection,
			       struct socket_thread *thread, uint64_t address, int error)
{
	struct socket_process *process = call ? process_in(call->slot) : NULL;

	if (!process || !connection || !thread)
		return 0;
	note_opening(call, connection, false);
	connection->caller = connection->life.opened_from = thread->connecting_from ?: call->stack;
	thread->connecting_from = 0;
	ask_for_hooks(call, FAMILY_LOOKUP, &process->may_look_up);
	if (connection->transport.kind != SOCKET_TCP ||
	    !read_socket_address(&connection->peer, address))
		return 0;
	note_try(thread, &connection->peer);
	if (error == EINPROGRESS || error == EINTR)
		connection->life.is_connecting = true;
	else if (error)
		note_failed_connect(thread, &connection->peer, error);
	else
		note_connected(call, connection);
	return 0;
}

/* libuv learns how a connect() ended from getsockopt(SO_ERROR), whose result is at `address`. */
GLOBAL_FUNCTION int on_connect_result(const struct call *call, struct connection *connection,
				      struct socket_thread *thread, uint64_t address)
{
	int error;

	if (!call || !connection || !thread || connection->transport.kind != SOCKET_TCP ||
	    bpf_probe_read_user(&error, sizeof(error), (void *)address))
		return 0;
	if (error && connection->life.is_connecting) {
		connection->life.is_connecting = false;
		note_failed_connect(thread, &connection->peer, error);
	} else if (!error && is_connected(connection->transport.sock)) {
		note_connected(call, connection);
	}
	return 0;
}

/* For a read or a write that failed, or a read at the end of the stream, whose `error` is 0. */
static __always_inline void on_transfer_error(struct connection *connection, int error)
{
	if (!connection || error == EAGAIN || error == EINTR)
		return;
	connection->life.has_ended |= !error;
	connection->life.error = connection->life.error ?: error;
}

static __always_inline void on_shutdown(struct call *call, struct connection *connection)
{
	if (!connection)
		return;
	connection->life.is_shut_down = true;
	if (connection->transport.is_server)
		http1_end_responses(call, connection);
}

/* In bytes. TLS says farewell in fewer. */
static __always_inline uint32_t shortest_request(bool is_tls)
{
	return sizeof("GET / HTTP/1.0\r\n\r\n") - 1 + is_tls * TLS_RECORD_OVERHEAD;
}

/* Whether the bytes that close() threw away were a request. `connection` is NULL for a silent one.
 */
static __always_inline bool was_request(const struct socket_process *process,
					const struct connection *connection,
					const struct socket_thread *thread)
{
	if (!connection)
		return thread->unread >= shortest_request(process->uses_tls[ROLE_SERVER]) &&
		       process->totals.requests[ROLE_SERVER];
	if (connection->transport.sock != thread->stamp.sock || pending(connection) ||
	    connection->requests.state != HTTP1_IDLE ||
	    thread->unread < shortest_request(connection->transport.is_tls))
		return false;
	return connection->protocol == PROTOCOL_HTTP1 ||
	       (connection->protocol == PROTOCOL_UNKNOWN && !connection->transport.read_at &&
		process->totals.requests[ROLE_SERVER]);
}

/* After a long stall, Node's idle timeout fires before it reads the request that has come. */
GLOBAL_FUNCTION int count_unread_request(const struct call *call,
					 const struct connection *connection,
					 const struct socket_thread *thread)
{
	const struct socket_process *process = call ? process_in(call->slot) : NULL;
	uint64_t arrival;

	if (!process || !thread || !was_request(process, connection, thread))
		return 0;
	count_requests(call, ROLE_SERVER, 1);
	count_unanswered(call->key.pid, TEMPLATE_OTHER, false, 1);
	arrival = stamped_arrival(&thread->stamp, call->now);
	if (may_have_waited_for_stall(call, arrival, call->now))
		report_victims(call, VICTIM_UNREAD_REQUEST, 1, TEMPLATE_OTHER, arrival, call->now);
	return 0;
}

/* `connection` is NULL where the descriptor had none. */
static __always_inline void on_close(struct call *call, struct connection *connection,
				     struct socket_thread *thread)
{
	if (thread->unread)
		count_unread_request(call, connection, thread);
	if (!connection)
		return;
	if (connection->life.is_connecting)
		note_failed_connect(thread, &connection->peer, ECANCELED);
	close_protocol(call, connection);
	if (config.net.lines)
		send_connection_line(call, connection);
	remove_connection(call, connection);
}

/* Also before counting begins: the census is taken before that, and must not go out of date. */
GLOBAL_FUNCTION int forget_open_socket(struct socket_totals *totals, uint32_t pid, uint32_t fd)
{
	struct file *file = file_at(fd); /* another thread may have reused it already */

	if (totals)
		remove_open_socket(totals, &(struct descriptor_key){ pid, fd },
				   file ? BPF_CORE_READ(file, f_inode, i_ino) : 0);
	return 0;
}
