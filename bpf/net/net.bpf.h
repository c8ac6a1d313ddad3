/* The `net` event: which TCP connections are open, their bytes, and how long peers take to reply.
 */
#pragma once

#include "net/connection.bpf.h"
#include "lib/tally.bpf.h"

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

static __always_inline bool is_connected(struct sock *sock)
{
	uint8_t state = BPF_CORE_READ(sock, __sk_common.skc_state);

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

/* At the first sign that it is connected. One that the census missed came from another process. */
GLOBAL_FUNCTION int count_connection(CALL_PARTS)
{
	CALL_FROM_PARTS(call);
	struct descriptor_key key = { call->scratch->key.pid, call->scratch->key.fd };
	long result = add_open_socket(call->totals, &key, connection->inode, connection->is_server);

	connection->is_counted = true;
	if (result == -EEXIST) {
		connection->is_older = !connection->is_fresh;
		return 0;
	}
	if (result)
		count_drop(&call->thread, FAMILY_SOCKET, DROP_CONNECTIONS_FULL);
	if (!connection->is_fresh && !call->totals->had_census)
		return 0;
	__sync_fetch_and_add(&call->totals->opened[role_of(connection)], 1);
	if (config.net.stacks && connection->is_fresh)
		tally_stack(&call->thread, config.net.slot, connection->opened_from, 0, 1);
	return 0;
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

/* It ends at the reply's arrival, so a busy event loop is not blamed on the peer. */
static __always_inline void count_peer_wait(struct call *call)
{
	struct connection *connection = call->connection;
	uint64_t end = connection->arrival ?: call->scratch->now;
	union outcome outcome = {};

	outcome.port = connection->peer.port;
	tally_duration(&call->thread,
		       TALLY_KEY(&call->thread, FAMILY_SOCKET, TALLY_PEER_WAIT,
				 connection->peer.address[0], connection->peer.address[1],
				 outcome.bits),
		       end > connection->asked_at ? end - connection->asked_at : 0);
	connection->asked_at = 0;
}

GLOBAL_FUNCTION int follow_net(CALL_PARTS, int direction)
{
	CALL_FROM_PARTS(call);
	uint64_t size = scratch->size;

	count_bytes(call->totals, connection->kind, direction, size);
	if (connection->kind != SOCKET_TCP)
		return 0;
	if (!connection->is_counted)
		count_connection(PARTS_OF(call));
	connection->bytes[bounded(direction, DIRECTION_COUNT)] += size;
	if (connection->is_server)
		return 0;
	if (direction == DIRECTION_SENT && !connection->asked_at)
		connection->asked_at = call->scratch->now;
	else if (direction == DIRECTION_RECEIVED && connection->asked_at)
		count_peer_wait(call);
	return 0;
}

static __always_inline void send_connection_line(struct call *call)
{
	const struct connection *connection = call->connection;
	struct connection_line *line = &call->scratch->connection_line;

	if (!connection->is_counted ||
	    !wants_line(&config.net, call->scratch->now - connection->opened_at))
		return;
	line->line = line_of(call, RECORD_CONNECTION_LINE, &config.net, connection->opened_at,
			     call->scratch->now, connection->opened_from);
	line->bytes[DIRECTION_SENT] = connection->bytes[DIRECTION_SENT];
	line->bytes[DIRECTION_RECEIVED] = connection->bytes[DIRECTION_RECEIVED];
	line->peer = connection->peer;
	line->is_server = connection->is_server;
	line->began_before_attach = connection->is_older;
	send(&call->thread, line, sizeof(*line));
}
