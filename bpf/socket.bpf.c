/*
 * Sockets and plain HTTP/1, from the system calls of watched processes.
 *
 * Everything is done as a call returns, when both its arguments and its result are known, so none
 * is hooked on entry. A thread is watched if its task storage names a slot, so any other leaves
 * after a test of the call's number, or one look at its storage. A request then costs two runs,
 * each with one copy from the target. The usual ones take the quick path, and all others the
 * general one.
 */
#include "kernel/sched.h"
#include "lib/pieces.bpf.h"
#include "net/general.bpf.h"
#include "net/http_hooks.bpf.h"
#include "net/in_flight.bpf.h"

/* The kernel never runs on_return() twice at once on a CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct system_call);
} system_calls SEC(".maps");

/* The stall family's program. Attached beside this one, it would cost every system call 20 ns. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint32_t);
} after_poll SEC(".maps");

/* A TCP read passes here with the socket locked, before anything moves its clock. */
SEC("tp_btf/tcp_rcv_space_adjust")
int BPF_PROG(on_tcp_read, struct sock *sock)
{
	struct thread_state *state = state_of(bpf_get_current_task_btf());
	struct tcp_sock *tcp;

	if (!state || state->sockets.stamp.sock == (uint64_t)sock)
		return 0;
	tcp = bpf_skc_to_tcp_sock(sock);
	if (tcp)
		state->sockets.stamp = stamp_of(tcp);
	return 0;
}

/* Each segment for an established socket passes here, before its arrival is noted there. */
SEC("tp_btf/tcp_probe")
int BPF_PROG(on_segment, struct sock *sock, struct sk_buff *segment)
{
	struct tcp_sock *tcp = sock->sk_max_ack_backlog ? bpf_skc_to_tcp_sock(sock) : NULL;
	uint32_t sequences[2];

	if (!tcp || tcp->rcv_nxt == tcp->copied_seq ||
	    tcp->inet_conn.icsk_ack.lrcvtime == (uint32_t)bpf_jiffies64())
		return 0;
	bpf_core_read(sequences, sizeof(sequences), &segment->cb);
	if (sequences[0] == tcp->rcv_nxt && sequences[1] != sequences[0])
		add_to_pile(tcp);
	return 0;
}

/* close() passes here when it throws unread bytes away. It has no segment to answer then. */
SEC("raw_tp/tcp_send_reset")
int BPF_PROG(on_reset, struct tcp_sock *tcp, struct sk_buff *segment)
{
	struct thread_state *state = segment ? NULL : state_of(bpf_get_current_task_btf());

	if (!state || !tcp_was_accepted((void *)tcp))
		return 0;
	state->sockets.unread = BPF_CORE_READ(tcp, rcv_nxt) - BPF_CORE_READ(tcp, copied_seq);
	/* Its exact clock has just been moved, so this stands for the coarse one. */
	state->sockets.stamp =
		(struct socket_stamp){ (uint64_t)tcp, bpf_ktime_get_ns() / 1000,
				       BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime) };
	return 0;
}

/* An I/O event starts with one of these calls, and so the handler before it has ended. */
static __always_inline bool starts_io_event(enum call_type type)
{
	return type >= CALL_BUFFER
		       ? type & CALL_RECEIVES
		       : type == CALL_POLL || type == CALL_ACCEPT || type == CALL_GET_OPTION;
}

/* Adds a run that began at `start` to the process's cost, as end_run() does. */
GLOBAL_FUNCTION int charge_run(uint32_t pid, uint64_t start)
{
	struct thread thread = { .timed_from = start, .entry_ns = TRACEPOINT_ENTRY_NS };

	thread.process = bpf_map_lookup_elem(&processes, &pid);
	if (thread.process)
		end_run(&thread);
	return 0;
}

/* Reading the clock waits for every load before it, so these cache misses had better overlap. */
static __always_inline void warm_up(const struct call *call, const struct socket_thread *thread,
				    uint32_t fd)
{
	const struct connection *connection = direct_place(thread->tid, fd);

	if (call && connection) {
		READ_ONCE(connection->claim);
		READ_ONCE(connection->oldest.shape);
		READ_ONCE(call->input.at);
	}
}

static __always_inline void follow_generally(struct system_call *made, struct socket_thread *thread,
					     enum call_type type, const struct pt_regs *regs,
					     long result)
{
	made->second = CALL_ARGUMENT_2(regs);
	made->third = CALL_ARGUMENT_3(regs);
	made->fourth = CALL_ARGUMENT_4(regs);
	made->result = result;
	made->type = type;
	follow_call(made, thread);
}

/* Of a host's addresses. A write of eight bytes is libuv waking a loop, which V8 asks for at any
 * time. */
static __always_inline bool may_come_between_tries(enum call_type type, long result)
{
	return type == CALL_CONNECT || type == CALL_CLOSE || (type == CALL_BUFFER && result == 8);
}

static __always_inline void on_watched_call(struct thread_state *state, enum call_type type,
					    const struct pt_regs *regs, long result)
{
	struct socket_thread *thread = &state->sockets;
	struct system_call *made = bpf_map_lookup_elem(&system_calls, &(uint32_t){ 0 });
	struct call *call = (void *)made;
	struct socket_process *process;
	uint64_t now;

	warm_up(call, thread, CALL_ARGUMENT_1(regs));
	process = process_of_thread(thread);
	if (!process || !call)
		return;
	if (type == CALL_CLOSE && config.net.enabled)
		forget_open_socket(&process->totals, thread->pid, CALL_ARGUMENT_1(regs));
	if (!process->is_counting)
		return;
	if (thread->error && !may_come_between_tries(type, result))
		count_failed_connect(thread);
	if (starts_io_event(type))
		state->db_read_at = 0;
	if (type == CALL_POLL) {
		thread->looked_up = 0;
		/* The stall family does it, once it has seen what the turn worked for. */
		if (!config.stall_ns)
			leave_route(state, regs->sp);
		return;
	}
	now = bpf_ktime_get_ns();
	if (starts_io_event(type))
		leave_route(state, regs->sp);
	if (config.stall_ns && CALL_NUMBER(regs) == READ_CALL_NUMBER)
		cut_piece(&state->pieces, regs->sp, now);
	begin_call(call, state, type == CALL_ACCEPT ? result : CALL_ARGUMENT_1(regs), now);
	describe_bytes(call, type, CALL_ARGUMENT_2(regs), result);
	if (!config.has_quick_path || !is_plain_transfer(type) || result <= 0 ||
	    !follow_quickly(call, process, thread, type & CALL_RECEIVES))
		follow_generally(made, thread, type, regs, result);
	enter_route(state, call, regs->sp);
	if (++thread->calls % RUNS_PER_TIMED_RUN == 0)
		charge_run(thread->pid, now);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, struct pt_regs *regs, long result)
{
	enum call_type type = call_type(regs);
	struct thread_state *state = type ? state_of(bpf_get_current_task_btf()) : NULL;

	if (!state)
		return 0;
	on_watched_call(state, type, regs, result);
	state->sockets.stamp.sock = state->sockets.unread = 0;
	if (type == CALL_POLL)
		bpf_tail_call(ctx, &after_poll, 0);
	return 0;
}

static __always_inline void give_slot(struct task_struct *task, uint32_t pid, uint32_t slot)
{
	struct thread_state *state =
		bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	const struct control *control = get_control();

	if (!state || !control) {
		count_drops_of(pid, FAMILY_SOCKET, DROP_THREAD_UNSEEN, 1);
		return;
	}
	state->sockets.pid = pid;
	state->sockets.tid = task_tid(control, task);
	state->sockets.slot = slot;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_new_thread, struct task_struct *parent, struct task_struct *child)
{
	const struct thread_state *state = child->tgid == parent->tgid ? state_of(parent) : NULL;

	if (state && process_of_thread(&state->sockets))
		give_slot(child, state->sockets.pid, state->sockets.slot);
	return 0;
}

/* Of the process that user space runs the next two programs over, once, as it attaches. */
uint32_t new_slot;

SEC("iter/task")
int enrol_thread(struct bpf_iter__task *ctx)
{
	const struct socket_process *process = process_in(new_slot);
	struct task_struct *task = ctx->task;

	if (task && process && !(task->flags & PF_EXITING))
		give_slot(task, process->pid, new_slot);
	return 0;
}

/* Finds the connections from before attach. */
SEC("iter/task_file")
int take_census(struct bpf_iter__task_file *ctx)
{
	struct socket_process *process = process_in(new_slot);
	struct file *file = ctx->file;
	struct sock *sock;

	if (!process || !file)
		return 0;
	process->had_census = true;
	if ((file->f_inode->i_mode & S_IFMT) != S_IFSOCK)
		return 0;
	sock = sock_of(file);
	if (kind_of(sock) == SOCKET_TCP && is_connected((uint64_t)sock))
		add_open_socket(&process->totals, &(struct descriptor_key){ process->pid, ctx->fd },
				file->f_inode->i_ino, tcp_was_accepted(sock));
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
