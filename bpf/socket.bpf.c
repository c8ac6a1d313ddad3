/*
 * Sockets and plain HTTP/1, from the system calls of watched processes. Everything is done as a
 * call returns, when both its arguments and its result are known, so none is hooked on entry.
 */
#include "net/proto/http1.bpf.h"
#include "net/http_hooks.bpf.h"
#include "net/net.bpf.h"
#include "net/socket_calls.bpf.h"

/* A client that pauses for this much more than its handshake has waited had no request ready. */
#define LONGEST_HANDSHAKE_PAUSE_NS 100000000

/*
 * A TCP read passes here with the socket locked, before anything moves its clock past the latest
 * segment. Only threads of watched processes have the storage.
 */
SEC("tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(on_tcp_read, struct sock *sock)
{
	struct socket_thread *scratch = socket_thread(0);
	struct tcp_sock *tcp;

	if (!scratch || scratch->stamped_sock == (uint64_t)sock)
		return 0;
	tcp = bpf_skc_to_tcp_sock(sock);
	if (!tcp)
		return 0;
	scratch->stamped_sock = (uint64_t)sock;
	scratch->stamp_us = tcp->tcp_mstamp;
	scratch->stamp_jiffy = tcp->inet_conn.icsk_ack.lrcvtime;
	return 0;
}

/* The socket's clock is exact, but a delayed ACK moves it. Then only the coarse one is right. */
static __always_inline uint64_t stamped_arrival(const struct socket_thread *scratch, uint64_t now)
{
	uint64_t coarse_age = (uint32_t)(bpf_jiffies64() - scratch->stamp_jiffy) * config.jiffy_ns;
	uint64_t exact = scratch->stamp_us * 1000;

	if (exact > now || coarse_age >= now)
		return 0;
	return now - exact + 2 * config.jiffy_ns > coarse_age ? exact : now - coarse_age;
}

static __always_inline void note_read(struct call *call)
{
	struct connection *connection = call->connection;
	struct socket_thread *scratch = call->scratch;
	uint64_t arrival = scratch->stamped_sock == connection->sock
				   ? stamped_arrival(scratch, call->scratch->now)
				   : 0;

	connection->read_at = call->scratch->now;
	connection->arrival = arrival;
	if (connection->has_request)
		connection->handshake_start = 0;
	if (connection->has_request || !arrival)
		return;
	if (!connection->handshake_start || arrival > connection->active_at +
							      LONGEST_HANDSHAKE_PAUSE_NS +
							      connection->handshake_queue_ns) {
		connection->handshake_start = arrival;
		connection->handshake_queue_ns = 0;
	}
	/* Only the time since the last call: the coarse clock may put the arrival before that. */
	connection->handshake_queue_ns +=
		call->scratch->now -
		(arrival > connection->active_at ? arrival : connection->active_at);
}

/*
 * A write often wakes its reader, who may then take the CPU before the call returns. Where it is
 * the first of a reply, and so finds the connection idle, the socket knows when it really left.
 */
static __always_inline uint64_t departure(const struct connection *connection, uint64_t now)
{
	struct tcp_sock *tcp = (void *)connection->sock;
	uint64_t since = connection->active_at ?: connection->opened_at, sent;

	if (connection->kind != SOCKET_TCP || connection->active_at != connection->read_at)
		return now;
	sent = BPF_CORE_READ(tcp, first_tx_mstamp) * 1000;
	return sent > since && sent < now ? sent : now;
}

static __always_inline void note_write(struct call *call)
{
	struct connection *connection = call->connection;

	call->scratch->now = departure(connection, call->scratch->now);

	http1_take_from(&connection->unencrypted, call->scratch->size);
	if (!connection->unencrypted)
		finish_unsent(call);
}

/* Returns whether the bytes may be plain HTTP. */
GLOBAL_FUNCTION int note_transfer(CALL_PARTS, int direction)
{
	CALL_FROM_PARTS(call);

	if (direction == DIRECTION_RECEIVED)
		note_read(call);
	else
		note_write(call);
	connection->active_at = call->scratch->now;
	scratch->stamped_sock = 0;
	if (config.net.enabled)
		follow_net(PARTS_OF(call), direction);
	return !connection->is_opaque && !connection->is_tls;
}

/* `address` is the call's second argument. */
GLOBAL_FUNCTION int describe_bytes(struct socket_thread *scratch, int layout, uint64_t address,
				   uint64_t result)
{
	if (!scratch)
		return 0;
	scratch->size = result;
	if (layout == CALL_MESSAGES)
		sum_messages(address, result, &scratch->size);
	if (layout < CALL_VECTORS)
		http1_input_buffer(&scratch->input, address, result);
	else if (layout == CALL_VECTORS)
		http1_input_vectors(&scratch->input, address, result);
	else
		http1_input_vectors(&scratch->input, message_vectors(address), scratch->size);
	return 0;
}

/* After accept(), connect(), or the getsockopt() that ends a connect(). */
GLOBAL_FUNCTION int note_opening(CALL_PARTS, int type)
{
	CALL_FROM_PARTS(call);

	if (type != CALL_GET_OPTION) {
		/* This is surer than what the socket shows: a client may have bound an address. */
		connection->is_server = type == CALL_ACCEPT;
		connection->is_opaque = !may_carry_http(connection, scratch->key.fd);
		connection->is_fresh = connection->is_in_step = true;
		connection->opened_from = scratch->stack;
	}
	if (type == CALL_CONNECT) {
		connection->caller = connection->opened_from =
			scratch->connecting_from ?: scratch->stack;
		scratch->connecting_from = 0;
	}
	if (config.net.enabled && connection->kind == SOCKET_TCP && !connection->is_counted &&
	    (type == CALL_ACCEPT || is_connected((void *)connection->sock)))
		count_connection(PARTS_OF(call));
	return 0;
}

GLOBAL_FUNCTION int call_needs_stack(const struct connection *connection,
				     const struct socket_thread *scratch, int type)
{
	if (!connection || !scratch)
		return false;
	if (type >= CALL_BUFFER)
		return needs_stack(connection, type & CALL_RECEIVES);
	if (type == CALL_CONNECT)
		return (config.net.stacks || config.client.stacks) && !scratch->connecting_from;
	return config.net.stacks && type == CALL_ACCEPT && connection->kind == SOCKET_TCP;
}

/* Returns whether there is more to do, for which a stack may be needed. */
static __always_inline bool on_connection_call(struct call *call, enum call_type type)
{
	if (type == CALL_SHUTDOWN) {
		end_served_responses(PARTS_OF(call));
		return false;
	}
	return type < CALL_BUFFER || note_transfer(PARTS_OF(call), type & CALL_RECEIVES);
}

GLOBAL_FUNCTION int close_connection(THREAD_PARTS)
{
	CALL_FROM_THREAD_PARTS(call);
	struct connection_key key = scratch->key;

	call->connection = lookup_connection(scratch);
	if (!call->connection)
		return 0;
	close_http(PARTS_OF(call));
	if (config.net.lines)
		send_connection_line(call);
	bpf_map_delete_elem(&connections, &key);
	return 0;
}

/*
 * Returns whether this is a process of ours. It need not be active yet: its census is taken before
 * that, and must not go out of date.
 */
GLOBAL_FUNCTION int note_close(uint32_t fd)
{
	struct control *control = get_control();
	struct descriptor_key key = { control ? task_pid(control, bpf_get_current_task_btf()) : 0,
				      fd };
	struct socket_totals *totals = bpf_map_lookup_elem(&socket_totals, &key.pid);
	struct file *file;

	if (!totals)
		return false;
	if (config.net.enabled) {
		file = file_at(fd); /* another thread may have reused it already */
		remove_open_socket(totals, &key, file ? BPF_CORE_READ(file, f_inode, i_ino) : 0);
	}
	return true;
}

/* An I/O event starts with one of these calls, and so the handler before it has ended. */
GLOBAL_FUNCTION int note_io_event(int type, uint64_t sp)
{
	struct socket_thread *scratch;
	struct thread_state *state;

	if (type >= CALL_BUFFER
		    ? !(type & CALL_RECEIVES)
		    : type != CALL_POLL && type != CALL_ACCEPT && type != CALL_GET_OPTION)
		return 0;
	/* From its first poll on, a thread has the storage that on_tcp_read() looks for. */
	scratch = type == CALL_POLL ? socket_thread(BPF_LOCAL_STORAGE_GET_F_CREATE) : NULL;
	if (scratch)
		scratch->stamped_sock = 0;
	state = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, 0);
	if (state)
		leave_route(state, sp);
	return 0;
}

GLOBAL_FUNCTION int concerns_descriptor(int type, long result, int second, int third, int fourth)
{
	switch (type) {
	case CALL_POLL:
		return false;
	case CALL_CLOSE:
		return true;
	case CALL_CONNECT:
		return !result || result == -EINPROGRESS;
	case CALL_GET_OPTION: /* how libuv learns that a connect() has ended */
		return second == SOL_SOCKET && third == SO_ERROR;
	case CALL_MESSAGE + CALL_RECEIVES:
		return result > 0 && !(third & MSG_PEEK);
	case CALL_ADDRESSED + CALL_RECEIVES:
	case CALL_MESSAGES + CALL_RECEIVES:
		return result > 0 && !(fourth & MSG_PEEK);
	default:
		return type >= CALL_BUFFER ? result > 0 : result >= 0;
	}
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_socket_call, struct pt_regs *regs, long result)
{
	enum call_type type = call_type(regs);
	int file_type;
	CALL(call);

	if (type == CALL_NONE || (type == CALL_CLOSE && !note_close(CALL_ARGUMENT_1(regs))) ||
	    !watched(&call.thread))
		return 0;
	note_io_event(type, regs->sp);
	if (!concerns_descriptor(type, result, CALL_ARGUMENT_2(regs), CALL_ARGUMENT_3(regs),
				 CALL_ARGUMENT_4(regs)) ||
	    !begin_call(&call, type == CALL_ACCEPT ? result : CALL_ARGUMENT_1(regs)))
		return 0;
	if (type == CALL_CLOSE) {
		close_connection(THREAD_PARTS_OF(&call));
		return 0;
	}

	call.scratch->sp = regs->sp;
	if (type >= CALL_BUFFER)
		describe_bytes(call.scratch, type & ~CALL_RECEIVES, CALL_ARGUMENT_2(regs), result);
	file_type = find_connection(&call);
	if (file_type == S_IFIFO && type >= CALL_BUFFER && config.net.enabled)
		count_bytes(call.totals, SOCKET_PIPE, type & CALL_RECEIVES, call.scratch->size);
	if (file_type != S_IFSOCK || !call.connection || !on_connection_call(&call, type))
		return 0;
	if (wants_stacks() && call_needs_stack(call.connection, call.scratch, type))
		call.scratch->stack = capture_stack(ctx, &call.thread, 0);
	if (type >= CALL_BUFFER)
		follow_http(PARTS_OF(&call), type & CALL_RECEIVES);
	else
		note_opening(PARTS_OF(&call), type);
	return 0;
}

/* Run once over the descriptors of each process, to find the connections from before attach. */
SEC("iter/task_file")
int take_census(struct bpf_iter__task_file *ctx)
{
	struct control *control = get_control();
	struct task_struct *task = ctx->task;
	struct file *file = ctx->file;
	struct socket_totals *totals;
	struct descriptor_key key;
	struct sock *sock;

	if (!control || !task || !file)
		return 0;
	key = (struct descriptor_key){ task_pid(control, task), ctx->fd };
	totals = bpf_map_lookup_elem(&socket_totals, &key.pid);
	if (!totals)
		return 0;
	totals->had_census = true;
	if ((file->f_inode->i_mode & S_IFMT) != S_IFSOCK)
		return 0;
	sock = sock_of(file);
	if (kind_of(sock) == SOCKET_TCP && is_connected(sock))
		add_open_socket(totals, &key, file->f_inode->i_ino, tcp_was_accepted(sock));
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
