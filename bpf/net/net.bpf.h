/* The `net` event: which TCP connections are open, their bytes, and how long peers take to reply.
 */
#pragma once

#include "net/protocols.bpf.h"

struct open_socket {
	uint64_t inode;
	bool is_server;
};

/* Also holds those that have been silent since attach, whose threads are not known. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_CONNECTIONS);
	__type(key, struct descriptor_key);
	__type(value, struct open_socket);
} open_sockets SEC(".maps");

static __always_inline bool is_connected(uint64_t sock)
{
	uint8_t state = tcp_state(sock);

	return state != TCP_SYN_SENT && state != TCP_CLOSE && state != TCP_LISTEN;
}

/* Counts the socket at `key` as closed, unless it is the one that has this inode now. */
static __always_inline void remove_open_socket(struct socket_totals *totals,
					       const struct descriptor_key *key, uint64_t inode)
{
	const struct open_socket *socket = bpf_map_lookup_elem(&open_sockets, key);
	uint64_t role;

	if (!socket || socket->inode == inode)
		return;
	role = bounded(socket->is_server, ROLE_COUNT);
	if (bpf_map_delete_elem(&open_sockets, key))
		return;
	__sync_fetch_and_add(&totals->open[role], -1);
	__sync_fetch_and_add(&totals->closed[role], 1);
}

/* Returns 0, -EEXIST if it is known, or another error if there is no room. */
static __always_inline long add_open_socket(struct socket_totals *totals,
					    const struct descriptor_key *key, uint64_t inode,
					    bool is_server)
{
	struct open_socket socket = {};
	long result;

	socket.inode = inode;
	socket.is_server = is_server;
	remove_open_socket(totals, key, inode);
	result = bpf_map_update_elem(&open_sockets, key, &socket, BPF_NOEXIST);
	if (!result)
		__sync_fetch_and_add(&totals->open[bounded(is_server, ROLE_COUNT)], 1);
	return result;
}

/*
 * At the first sign that it is connected. Returns whether it is new: one that the census missed
 * came from another process.
 */
GLOBAL_FUNCTION int count_connection(const struct call *call, struct connection *connection)
{
	struct socket_process *process = call ? process_in(call->slot) : NULL;
	struct life *life;
	long result;

	if (!process || !connection)
		return 0;
	life = &connection->life;
	result = add_open_socket(&process->totals,
				 &(struct descriptor_key){ call->key.pid, call->key.fd },
				 life->inode, connection->transport.is_server);
	connection->transport.is_counted = true;
	if (result == -EEXIST) {
		life->is_older = !life->is_fresh;
		return 0;
	}
	if (result)
		drop(call, DROP_CONNECTIONS_FULL, 1);
	if (!life->is_fresh && !process->had_census)
		return 0;
	__sync_fetch_and_add(&process->totals.opened[role_of(connection)], 1);
	return true;
}

static __always_inline void count_bytes(struct socket_totals *totals, enum socket_kind kind,
					enum socket_direction direction, uint64_t size)
{
	if (kind == SOCKET_TCP || kind == SOCKET_DATAGRAM)
		__sync_fetch_and_add(&totals->net_bytes[bounded(direction, DIRECTION_COUNT)], size);
	else if (kind != SOCKET_OTHER)
		__sync_fetch_and_add(&totals->pipe_bytes[bounded(direction, DIRECTION_COUNT)],
				     size);
}

/* For an outgoing connection. A wait ends at the arrival, so a busy loop is not blamed on the peer.
 */
GLOBAL_FUNCTION int time_peer(const struct call *call, struct connection *connection, int direction)
{
	struct transport *transport;
	struct tally_key key;
	uint64_t end;

	if (!call || !connection)
		return 0;
	transport = &connection->transport;
	if (direction == DIRECTION_SENT) {
		/* HTTP/2 also writes what gets no reply: acknowledgements, and a stream's messages.
		 */
		if (!connection->asked_at &&
		    (connection->protocol != PROTOCOL_HTTP2 || connection->has_question))
			connection->asked_at = call->now;
		connection->has_question = false;
		return 0;
	}
	if (connection->asked_at && config.net.enabled) {
		end = transport->arrival ?: call->now;
		key = by_peer(call->key.pid, TALLY_PEER_WAIT, &connection->peer,
			      (union outcome){ .is_held = is_held(connection) });
		count_as(&key, 1, end > connection->asked_at ? end - connection->asked_at : 0);
	}
	connection->asked_at = 0;
	return 0;
}

static __always_inline void follow_net(const struct call *call, struct connection *connection,
				       struct socket_totals *totals,
				       enum socket_direction direction)
{
	struct transport *transport = &connection->transport;

	if (config.net.enabled)
		count_bytes(totals, transport->kind, direction, call->size);
	if (transport->kind != SOCKET_TCP)
		return;
	if (config.net.enabled && !transport->is_counted)
		count_connection(call, connection);
	if (config.net.lines)
		connection->bytes[bounded(direction, DIRECTION_COUNT)] += call->size;
	if (!transport->is_server)
		time_peer(call, connection, direction);
}

static __always_inline void send_connection_line(struct call *call,
						 const struct connection *connection)
{
	struct connection_line *line = &call->record.connection;
	const struct life *life = &connection->life;

	if (!connection->transport.is_counted ||
	    !wants_line(&config.net, call->now - life->opened_at))
		return;
	line->line = line_for(call, RECORD_CONNECTION_LINE, &config.net, life->opened_at,
			      life->opened_from);
	line->bytes[DIRECTION_SENT] = connection->bytes[DIRECTION_SENT];
	line->bytes[DIRECTION_RECEIVED] = connection->bytes[DIRECTION_RECEIVED];
	line->peer = connection->peer;
	line->is_server = connection->transport.is_server;
	line->began_before_attach = life->is_older;
	report(call, line, sizeof(*line));
}
