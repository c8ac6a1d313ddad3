/* From a descriptor to its connection, which is made when the socket is first seen. */
#pragma once

#include "net/peer.bpf.h"

static __always_inline struct connection *lookup_connection(const struct call *call)
{
	return connection_at(call->key);
}

static const struct connection blank_connection = { .responses.is_response = true };

static __always_inline void clear_connection(struct connection *connection)
{
	copy_bytes(&connection->transport, &blank_connection.transport,
		   sizeof(*connection) - offsetof(struct connection, transport));
}

/* Makes a place for a descriptor that has none. */
GLOBAL_FUNCTION int add_connection(const struct call *call, struct socket_process *process)
{
	struct connection_key key;
	struct connection *direct;

	if (!call || !process)
		return 0;
	key = call->key;
	direct = direct_place(key.tid, key.fd);
	if (direct && !__sync_val_compare_and_swap(&direct->claim, 0, claim_of(key.tid, key.fd)))
		return 0;
	if (!bpf_map_update_elem(&connections, &key, &blank_connection, BPF_NOEXIST))
		__sync_fetch_and_add(&process->hashed_connections, 1);
	return 0;
}

static __always_inline void release_direct_place(struct connection *connection)
{
	connection->slot = 0;
	__sync_lock_test_and_set(&connection->claim, 0);
}

static __always_inline void remove_connection(const struct call *call,
					      struct connection *connection)
{
	struct socket_process *process = process_in(call->slot);
	struct connection_key key = call->key;

	if (connection->claim)
		release_direct_place(connection);
	else if (!bpf_map_delete_elem(&connections, &key) && process)
		__sync_fetch_and_add(&process->hashed_connections, -1);
}

static __always_inline struct file *file_at(uint32_t fd)
{
	struct fdtable *table = bpf_get_current_task_btf()->files->fdt;
	struct file *file = NULL;

	if (fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(file), table->fd + fd);
	return file;
}

static __always_inline struct sock *sock_of(struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);

	return BPF_CORE_READ(socket, sk);
}

static __always_inline uint8_t tcp_state(uint64_t sock)
{
	return BPF_CORE_READ((struct sock *)sock, __sk_common.skc_state);
}

static __always_inline enum socket_kind kind_of(struct sock *sock)
{
	uint16_t family = BPF_CORE_READ(sock, __sk_common.skc_family);
	bool is_stream = BPF_CORE_READ(sock, sk_type) == SOCK_STREAM;

	if (family == AF_INET || family == AF_INET6)
		return is_stream ? SOCKET_TCP : SOCKET_DATAGRAM;
	if (family == AF_UNIX)
		return is_stream ? SOCKET_UNIX : SOCKET_PIPE;
	return SOCKET_OTHER;
}

/* An accepted socket is a copy of its listener, backlog and all. */
static __always_inline bool tcp_was_accepted(struct sock *sock)
{
	return BPF_CORE_READ(sock, sk_max_ack_backlog);
}

static __always_inline void describe_tcp(struct connection *connection, struct sock *sock)
{
	struct peer *peer = &connection->peer;

	connection->transport.is_server = tcp_was_accepted(sock);
	peer->port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
	if (BPF_CORE_READ(sock, __sk_common.skc_family) == AF_INET)
		set_ipv4(peer, BPF_CORE_READ(sock, __sk_common.skc_daddr));
	else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		bpf_core_read(peer->address, sizeof(peer->address),
			      &sock->__sk_common.skc_v6_daddr);
}

/* An accepted Unix socket shares its listener's address, and that is how its client names it. */
static __always_inline void describe_unix(struct call *call, struct connection *connection,
					  struct unix_sock *sock)
{
	struct unix_address *address;
	uint64_t length;

	if (!bpf_core_type_exists(struct unix_sock)) {
		connection->transport.kind = SOCKET_PIPE;
		return;
	}
	address = BPF_CORE_READ(sock, addr);
	connection->transport.is_server = address;
	if (address)
		return;
	sock = (void *)BPF_CORE_READ(sock, peer);
	address = BPF_CORE_READ(sock, addr);
	length = BPF_CORE_READ(address, len) - sizeof(short);
	if (!address || length >= PEER_NAME_SIZE) {
		connection->transport.kind = SOCKET_PIPE;
	} else if (config.client.enabled || config.db.enabled) {
		copy_bytes(blank_name(call),
			   (void *)__builtin_preserve_access_index(&address->name) + sizeof(short),
			   bounded(length, PEER_NAME_SIZE));
		name_peer(call, &connection->peer, true);
	}
}

/* Starts afresh on what it carries. Standard output may be a socket, and a log may quote HTTP. */
static __always_inline void expect_protocol(struct connection *connection, uint32_t fd)
{
	enum socket_kind kind = connection->transport.kind;
	bool may_be_http = (kind == SOCKET_TCP || kind == SOCKET_UNIX) && fd != 1 && fd != 2 &&
			   http_event(connection)->enabled;

	connection->protocol = may_be_http ? PROTOCOL_UNKNOWN : PROTOCOL_OTHER;
	connection->requests.keeps_host = !connection->transport.is_server;
}

static __always_inline void describe_connection(struct call *call, struct connection *connection)
{
	struct sock *sock = sock_of((void *)connection->life.file);

	connection->slot = call->slot;
	connection->life.opened_at = call->now;
	connection->transport.sock = (uint64_t)sock;
	connection->transport.kind = kind_of(sock);
	if (connection->transport.kind == SOCKET_TCP)
		describe_tcp(connection, sock);
	else if (connection->transport.kind == SOCKET_UNIX)
		describe_unix(call, connection, (void *)sock);
	expect_protocol(connection, call->key.fd);
}

static __always_inline bool is_for_file(const struct connection *connection, struct file *file)
{
	return connection->life.file == (uint64_t)file &&
	       connection->life.inode == BPF_CORE_READ(file, f_inode, i_ino);
}

/*
 * Returns the type of the descriptor's file, and for a socket sees to it that the connection is
 * that socket's. A close() can go unseen, as when dup2() does it.
 */
GLOBAL_FUNCTION int check_descriptor(struct call *call, struct connection *connection)
{
	struct socket_process *process;
	struct inode *inode;
	struct file *file;
	int type;

	if (!call)
		return 0;
	file = file_at(call->key.fd);
	if (connection && is_for_file(connection, file))
		return S_IFSOCK;
	inode = BPF_CORE_READ(file, f_inode);
	type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
	process = process_in(call->slot);
	if (type != S_IFSOCK || !process)
		return type;
	process->has_connections = true;
	if (!connection)
		add_connection(call, process);
	connection = lookup_connection(call);
	if (!connection) {
		drop(call, DROP_CONNECTIONS_FULL, 1);
		return 0;
	}
	clear_connection(connection);
	connection->life.file = (uint64_t)file;
	connection->life.inode = BPF_CORE_READ(inode, i_ino);
	describe_connection(call, connection);
	return type;
}
