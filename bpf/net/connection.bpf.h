/* What is remembered of each socket of a watched process, and how a descriptor leads to it. */
#pragma once

#include "kernel/socket.h"
#include "net/route.bpf.h"
#include <bpf/bpf_endian.h>

#include "net/proto/http1.h"

enum socket_kind {
	SOCKET_OTHER,
	SOCKET_TCP,
	SOCKET_DATAGRAM,
	SOCKET_UNIX,
	SOCKET_PIPE, /* a FIFO, or a Unix socket that no listener made */
};

/* A request, and as much as there is of its response. */
struct exchange {
	uint64_t start, end, queue_ns;
	uint64_t route; /* a client's has only the method */
	uint64_t stack;
	uint16_t status;
	bool has_arrival;
	bool is_announced; /* to `stall` */
};

struct connection {
	uint64_t file, inode, sock;
	struct peer peer;
	uint8_t kind;
	bool is_server;
	bool is_fresh;	 /* seen from its first byte */
	bool is_counted; /* by `net` */
	bool is_older;	 /* than the recording */
	bool is_tls;
	uint64_t read_at, arrival; /* of the latest bytes read; `arrival` is 0 where unknown */
	uint64_t active_at;	   /* the latest read or write */

	uint64_t opened_at, opened_from; /* a time and a stack */
	uint64_t bytes[DIRECTION_COUNT];
	uint64_t asked_at; /* the first write that has had no reply */

	uint64_t handshake_start, handshake_queue_ns;
	uint64_t unencrypted; /* bytes given to TLS, less those that it has written */

	bool is_opaque;	      /* it does not, or no longer, carry HTTP/1 */
	bool is_http;	      /* a response has proved it */
	bool is_in_step;      /* the place in its stream of requests is known */
	bool shows_plaintext; /* the TLS hooks see it */
	bool has_unsent;
	bool has_request;      /* the handshake is over */
	uint8_t turn;	       /* who spoke last: an enum socket_direction, plus one */
	uint8_t failures;      /* turns that did not start a request */
	uint32_t begun, ended; /* exchanges; all but the oldest in between are in `exchanges` */
	uint32_t announced;    /* how far a USDT probe has got in them */
	uint32_t open_streams, newest_stream; /* of HTTP/2 */
	uint64_t caller;      /* the stack of whoever took it for the next request */
	uint64_t answered_at; /* the latest bytes of a response */
	struct exchange newest, oldest, unsent;
	struct http1_stream requests, responses;
	struct route_path path;
};

/* A libuv stream belongs to one thread, so no two programs ever work on one connection. */
struct connection_key {
	uint32_t pid, tid;
	uint32_t fd;
};

/* nghttp2_frame_hd */
struct http2_frame_head {
	uint64_t length;
	uint32_t stream_id;
	uint8_t type, flags;
};

struct http2_frame {
	struct http2_frame_head head;
	uint64_t name; /* of one of its headers, as a word; or 0 */
	uint64_t value, value_length;
	bool is_tls;
};

struct socket_thread {
	/* Of the call in progress. */
	struct connection_key key;
	uint64_t now;
	uint64_t size;	       /* of its bytes */
	uint64_t sp;	       /* the user stack pointer: what Node calls with them runs below */
	uint64_t stack;	       /* taken if the call may need one */
	uint64_t arguments[8]; /* of a hook in user space */
	struct http2_frame frame;
	uint64_t route; /* of the requests that its bytes belong to */
	bool has_several_routes, was_followed;

	/* Noted while a read had the socket locked. */
	uint64_t stamped_sock, stamp_us;
	uint32_t stamp_jiffy;
	uint64_t connecting_from; /* the stack of whoever made the socket that is being connected */
	struct http1_input input;
	struct route_scratch routes;
	union {
		struct request_line request_line;
		struct connection_line connection_line;
		struct socket_path_record path_record;
		struct route_path path;
		struct tally_key tally_key;
	};
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_CONNECTIONS);
	__type(key, struct connection_key);
	__type(value, struct connection);
} connections SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_SOCKET_PROCESSES);
	__type(key, uint32_t);
	__type(value, struct socket_totals);
} socket_totals SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct socket_thread);
} socket_threads SEC(".maps");

/* One call on one connection. */
struct call {
	struct thread thread;
	struct socket_totals *totals;
	struct socket_thread *scratch;
	struct connection *connection;
};

/*
 * The verifier checks a global function once, and any other once for each way that leads to it:
 * tenfold, here. But a global function cannot follow pointers in a struct, so a call is taken apart
 * for it, and put together inside.
 */
#define THREAD_PARTS_OF(call) (call)->scratch, (call)->totals, (call)->thread.process
#define THREAD_PARTS                                                                               \
	struct socket_thread *scratch, struct socket_totals *totals, struct process_state *process
#define CALL_FROM_THREAD_PARTS(name)                                                               \
	struct control *name##_control = get_control();                                            \
	if (!scratch || !totals || !process || !name##_control)                                    \
		return 0;                                                                          \
	struct call *name = &(struct call)                                                         \
	{                                                                                          \
		{ scratch->key.pid, scratch->key.tid, process, name##_control }, totals, scratch,  \
	}

#define PARTS_OF(call) (call)->connection, THREAD_PARTS_OF(call)
#define CALL_PARTS struct connection *connection, THREAD_PARTS
#define CALL_FROM_PARTS(name)                                                                      \
	if (!connection)                                                                           \
		return 0;                                                                          \
	CALL_FROM_THREAD_PARTS(name);                                                              \
	name->connection = connection

/* What PARTS_OF() needs, for a callback. A whole call would take too much of the stack. */
struct call_parts {
	struct connection *connection;
	struct socket_thread *scratch;
	struct socket_totals *totals;
	struct {
		struct process_state *process;
	} thread;
};

#define CALLBACK_PARTS(call)                                                                       \
	((struct call_parts){                                                                      \
		(call)->connection, (call)->scratch, (call)->totals, { (call)->thread.process } })

static __always_inline long http1_fetch(void *out, uint32_t size, uint64_t address)
{
	return bpf_probe_read_user(out, size, (void *)address);
}

static __always_inline uint64_t role_of(const struct connection *connection)
{
	return bounded(connection->is_server, ROLE_COUNT);
}

static __always_inline struct socket_thread *socket_thread(uint64_t flags)
{
	return bpf_task_storage_get(&socket_threads, bpf_get_current_task_btf(), NULL, flags);
}

static __always_inline void end_call(struct call *call)
{
	end_run(&call->thread);
}

/* As THREAD() does. */
#define CALL(name) struct call name __attribute__((cleanup(end_call))) = {}

/* Fills in all but the connection, given call->thread. */
static __always_inline bool begin_call(struct call *call, uint32_t fd)
{
	call->totals = bpf_map_lookup_elem(&socket_totals, &call->thread.pid);
	if (!call->totals)
		return false;
	call->scratch = socket_thread(BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!call->scratch) {
		count_drop(&call->thread, FAMILY_SOCKET, DROP_CONNECTIONS_FULL);
		return false;
	}
	call->scratch->key = (struct connection_key){ call->thread.pid, call->thread.tid, fd };
	call->scratch->now = bpf_ktime_get_ns();
	call->scratch->stack = 0;
	return true;
}

/* On Linux 6.1 a global function's arguments cannot be a map's key, but the stack can. */
static __always_inline struct connection *lookup_connection(const struct socket_thread *scratch)
{
	struct connection_key key = scratch->key;

	return bpf_map_lookup_elem(&connections, &key);
}

/* Wakes user space, which has hooks to add or to take away. */
static __always_inline void tell_news(const struct call *call, enum family_id family)
{
	struct record record = record_of(&call->thread, family, RECORD_NEWS, call->scratch->now);

	bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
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

	connection->is_server = tcp_was_accepted(sock);
	peer->port = bpf_ntohs(BPF_CORE_READ(sock, __sk_common.skc_dport));
	if (BPF_CORE_READ(sock, __sk_common.skc_family) == AF_INET)
		peer->address[1] =
			(uint64_t)BPF_CORE_READ(sock, __sk_common.skc_daddr) << 32 | 0xffff0000;
	else if (bpf_core_field_exists(sock->__sk_common.skc_v6_daddr))
		bpf_core_read(peer->address, sizeof(peer->address),
			      &sock->__sk_common.skc_v6_daddr);
}

/* An accepted Unix socket shares its listener's address, and that is how its client names it. */
static __always_inline void describe_unix(struct call *call, struct unix_sock *sock)
{
	struct socket_path_record *record = &call->scratch->path_record;
	struct connection *connection = call->connection;
	struct unix_address *address;
	uint64_t length;

	if (!bpf_core_type_exists(struct unix_sock)) {
		connection->kind = SOCKET_PIPE;
		return;
	}
	address = BPF_CORE_READ(sock, addr);
	connection->is_server = address;
	if (address)
		return;
	sock = (void *)BPF_CORE_READ(sock, peer);
	address = BPF_CORE_READ(sock, addr);
	length = BPF_CORE_READ(address, len) - sizeof(short);
	if (!address || length > SOCKET_PATH_SIZE - 1) {
		connection->kind = SOCKET_PIPE;
		return;
	}
	*record = (struct socket_path_record){
		record_of(&call->thread, FAMILY_SOCKET, RECORD_SOCKET_PATH, call->scratch->now),
		config.route_seed,
	};
	bpf_probe_read_kernel(record->path, bounded(length, 128),
			      (void *)__builtin_preserve_access_index(&address->name) +
				      sizeof(short));
	for (int i = 0; i < SOCKET_PATH_SIZE; i += 8)
		record->hash = route_mix(record->hash, WORD_AT(record->path + i));
	connection->peer.address[0] = record->hash;
	if (config.client.enabled)
		send(&call->thread, record, sizeof(*record));
}

/* Standard output may be a socket, and a log line may quote a request. */
static __always_inline bool may_carry_http(const struct connection *connection, uint32_t fd)
{
	return (connection->kind == SOCKET_TCP || connection->kind == SOCKET_UNIX) && fd != 1 &&
	       fd != 2 && (connection->is_server ? config.server.enabled : config.client.enabled);
}

static __always_inline void describe_connection(struct call *call)
{
	struct connection *connection = call->connection;
	struct sock *sock = sock_of((void *)connection->file);

	connection->sock = (uint64_t)sock;
	connection->opened_at = call->scratch->now;
	connection->kind = kind_of(sock);
	if (connection->kind == SOCKET_TCP)
		describe_tcp(connection, sock);
	else if (connection->kind == SOCKET_UNIX)
		describe_unix(call, (void *)sock);
	connection->is_opaque = !may_carry_http(connection, call->scratch->key.fd);
}

/* For a descriptor that has no connection, or that of another file. Returns the file's type. */
GLOBAL_FUNCTION int open_connection(THREAD_PARTS, uint64_t file)
{
	static const struct connection blank = { .responses.is_response = true };
	CALL_FROM_THREAD_PARTS(call);
	struct inode *inode = BPF_CORE_READ((struct file *)file, f_inode);
	int type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
	struct connection_key key = scratch->key;

	if (type != S_IFSOCK)
		return type;
	totals->has_connections = true;
	if (!bpf_map_update_elem(&connections, &key, &blank, BPF_ANY))
		call->connection = lookup_connection(scratch);
	if (!call->connection) {
		count_drop(&call->thread, FAMILY_SOCKET, DROP_CONNECTIONS_FULL);
		return 0;
	}
	call->connection->file = file;
	call->connection->inode = BPF_CORE_READ(inode, i_ino);
	describe_connection(call);
	return type;
}

/* A close() can go unseen, as when dup2() does it, so the file is checked each time. */
GLOBAL_FUNCTION int is_for_file(const struct connection *connection, uint64_t file)
{
	return connection && connection->file == file &&
	       connection->inode == BPF_CORE_READ((struct file *)file, f_inode, i_ino);
}

/* Returns the type of the descriptor's file. For a socket, it sets call->connection. */
static __always_inline int find_connection(struct call *call)
{
	uint64_t file = (uint64_t)file_at(call->scratch->key.fd);
	int type;

	call->connection = lookup_connection(call->scratch);
	if (is_for_file(call->connection, file))
		return S_IFSOCK;
	type = open_connection(THREAD_PARTS_OF(call), file);
	if (type == S_IFSOCK)
		call->connection = lookup_connection(call->scratch);
	return type;
}

static __always_inline struct line_record line_of(const struct call *call, uint16_t type,
						  const volatile struct event_config *event,
						  uint64_t start, uint64_t end, uint64_t stack)
{
	return (struct line_record){ record_of(&call->thread, FAMILY_SOCKET, type, start),
				     end - start, stack, event->slot };
}
