/*
 * Event loops. One is busy from a poll's return until it next polls the same descriptor; a poll
 * with JavaScript on the stack is a second loop, such as execSync's, and so part of the stretch.
 *
 * No system call is hooked on entry. A stretch ends when its thread falls asleep in the poll, or
 * else when the poll returns. The kernel may skip any of these programs, so what a thread did
 * unseen is made up for from its CPU time and its count of sleeps.
 *
 * BPF only measures: where each stretch's time went, and the stacks at which it left the CPU. Which
 * threads run JavaScript, and what to blame, is for src/events/stall/stall.c.
 */
#include "lib/pieces.bpf.h"
#include "lib/sleep.bpf.h"
#include "lib/tally.bpf.h"
#include "stall.h"

#define NO_DESCRIPTOR (-1)

/* libuv looks without waiting before it waits. So short a gap between the two is no stretch. */
#define LOOK_AGAIN_NS 20000

/* Waking from a poll takes far less CPU time than this. */
#define LONGEST_WAKING_NS 2000000

/* A token bucket: at most 1,000 stacks a second for each thread. */
#define WAIT_STACK_INTERVAL_NS 1000000
#define WAIT_STACK_BURST 32

const volatile uint64_t stall_ns;

/* For `inspect`: forget what an earlier attachment, or the program before an exec, left. */
bool starts_afresh;
/* For `inspect`: a worker that was seen to wait in Atomics.wait, or 0. */
uint32_t parking_tid;

enum wait_kind {
	WAIT_NONE,
	WAIT_SLEEP,
	WAIT_SLEEP_IN_GC,
	WAIT_PREEMPTED,
	WAIT_PREEMPTED_IN_GC,
	WAIT_STOPPED,
	WAIT_STOPPED_IN_GC,
	WAIT_PARKED, /* between two stretches, where other waits lie within one */
};

struct loop {
	struct stretch stretch;
	uint64_t gc_before, queued_before; /* the thread's totals when the stretch began */
	uint64_t cpu_before;		   /* likewise, or when it fell asleep in its poll */
	uint64_t sleeps_seen;

	int descriptor;	       /* of its own poll */
	uint64_t nested_frame; /* the stack pointer at the latest poll of a second loop */
	uint64_t idle_since;   /* 0 unless it has fallen asleep in its poll */
	uint64_t idle_ns;      /* before that */
	bool found_nothing;    /* in a poll that did not wait */
	bool is_helper;	       /* it slept with no JavaScript on its stack, and has not polled */
	bool parks, serves;    /* as in struct loop_record */

	enum wait_kind wait_kind;
	struct loop_wait wait;
	uint64_t cpu_before_wait; /* the thread's total */
	uint64_t stacks_repaid_at;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct loop);
} loops SEC(".maps");

static __always_inline struct loop *loop_of(struct task_struct *task)
{
	return bpf_task_storage_get(&loops, task, NULL, 0);
}

static __always_inline void start_stretch(struct loop *loop, struct task_struct *task, uint64_t now)
{
	struct thread_state *state = state_of(task);

	loop->idle_ns += elapsed(loop->idle_since, now);
	loop->idle_since = 0;
	loop->stretch = (struct stretch){ .start = now };
	loop->queued_before = total_queued(task);
	loop->cpu_before = task->se.sum_exec_runtime;
	loop->sleeps_seen = task->nvcsw;
	if (state) {
		state->pieces.start = now;
		state->pieces.longest_ns = 0;
	}
}

/* For one that seems to be in its poll still. If it has done work since, the return went unseen. */
static __always_inline void catch_up(struct loop *loop, struct task_struct *task, uint64_t now,
				     bool has_left_poll)
{
	uint64_t used = task->se.sum_exec_runtime - loop->cpu_before;

	if (loop->idle_since && loop->wait_kind == WAIT_NONE &&
	    (has_left_poll || used > LONGEST_WAKING_NS))
		start_stretch(loop, task, now - used > loop->idle_since ? now - used : now);
}

static __always_inline struct loop *new_loop(struct task_struct *task, const struct thread *thread)
{
	const uint64_t create = BPF_LOCAL_STORAGE_GET_F_CREATE;
	struct thread_state *state = bpf_task_storage_get(&threads, task, NULL, create);
	struct loop *loop = state ? bpf_task_storage_get(&loops, task, NULL, create) : NULL;

	if (!loop) {
		count_drop(thread, FAMILY_STALL, DROP_LOOP_NO_MEMORY);
		return NULL;
	}
	*loop = (struct loop){ .descriptor = NO_DESCRIPTOR, .gc_before = state->gc_total_ns };
	start_stretch(loop, task, bpf_ktime_get_ns());
	loop->stretch.is_partial = true;
	return loop;
}

static __always_inline void add_wait(struct stretch *stretch, enum wait_kind kind, uint64_t ns)
{
	if (kind == WAIT_SLEEP)
		stretch->slept_ns += ns;
	if (kind == WAIT_PREEMPTED || kind == WAIT_PREEMPTED_IN_GC)
		stretch->preempted_ns += ns;
	if (kind == WAIT_STOPPED || kind == WAIT_STOPPED_IN_GC)
		stretch->stopped_ns += ns;
	if (kind == WAIT_PREEMPTED_IN_GC || kind == WAIT_STOPPED_IN_GC)
		stretch->held_in_gc_ns += ns;
}

static __always_inline uint64_t waited(const struct task_struct *task, const struct loop *loop,
				       uint64_t now)
{
	return elapsed(loop->wait.start, back_on_cpu_at(task, loop->cpu_before_wait, now));
}

static __noinline void end_wait(struct task_struct *task, struct loop *loop)
{
	struct wait_record ended = { .wait = loop->wait };
	struct thread_state *state = state_of(task);
	uint64_t now = bpf_ktime_get_ns();
	THREAD(thread);

	ended.wait.duration_ns = waited(task, loop, now);
	if (loop->wait_kind == WAIT_PARKED) {
		loop->wait_kind = WAIT_NONE;
		start_stretch(loop, task, ended.wait.start + ended.wait.duration_ns);
		return;
	}
	add_wait(&loop->stretch, loop->wait_kind, ended.wait.duration_ns);
	if (!ended.wait.is_sleep && state && state->pieces.start < ended.wait.start)
		state->pieces.start += ended.wait.duration_ns;
	loop->wait_kind = WAIT_NONE;
	if (!ended.wait.stack || !watched_task(task, &thread))
		return;
	ended.record = record_of(&thread, FAMILY_STALL, RECORD_LOOP_WAIT, now);
	send(&thread, &ended, sizeof(ended));
}

/* As loop_of(), for a thread that has the CPU, and so is waiting no longer. */
static __always_inline struct loop *running_loop(struct task_struct *task)
{
	struct loop *loop = loop_of(task);

	if (loop && loop->wait_kind != WAIT_NONE)
		end_wait(task, loop);
	return loop;
}

static __noinline void send_loop(const struct thread *thread, struct task_struct *task,
				 const struct loop *loop, enum stall_record type, uint64_t now)
{
	const struct thread_state *state = state_of(task);
	struct loop_record report = {
		.record = record_of(thread, FAMILY_STALL, type, now),
		.stretch = loop->stretch,
		.idle_ns = loop->idle_ns + elapsed(loop->idle_since, now),
		.thread_start = task->start_time,
		.parks = loop->parks,
		.serves = loop->serves || (state && state->route),
	};

	if (state) {
		report.stretch.gc_ns =
			state->gc_total_ns - loop->gc_before + elapsed(state->gc_since, now);
		report.stretch.longest_piece_ns = longest_piece(&state->pieces, now);
	}
	report.stretch.queued_ns = total_queued(task) - loop->queued_before;
	if (loop->wait_kind != WAIT_NONE) {
		report.wait = loop->wait;
		report.wait.duration_ns = waited(task, loop, now);
		add_wait(&report.stretch, loop->wait_kind, report.wait.duration_ns);
	}
	send(thread, &report, sizeof(report));
}

/* Whether it is in a poll of the descriptor that is known to be its own. */
static __always_inline bool is_in_own_poll(const struct loop *loop, const struct pt_regs *regs)
{
	return is_poll(CALL_NUMBER(regs)) && (int)CALL_FIRST_ARGUMENT(regs) == loop->descriptor;
}

static __always_inline void adopt_poll(struct loop *loop, struct thread_state *state,
				       const struct pt_regs *regs)
{
	loop->descriptor = CALL_FIRST_ARGUMENT(regs);
	loop->is_helper = false;
	state->pieces.poll_frame = regs->sp;
}

/*
 * For a poll that is not known to be the thread's own. Where JavaScript frames cannot be seen, a
 * second loop may pass for it, until one further out on the stack takes its place.
 */
static __always_inline bool try_poll(void *ctx, struct task_struct *task, struct loop *loop,
				     const struct thread *thread)
{
	const struct pt_regs *regs = user_regs(task);
	struct thread_state *state = state_of(task);

	if (!state || regs->sp == loop->nested_frame ||
	    (loop->descriptor != NO_DESCRIPTOR && regs->sp < state->pieces.poll_frame))
		return false;
	/* This stack also tells user space the thread's role. */
	if (stack_has_js(capture_stack(ctx, thread, 0))) {
		loop->nested_frame = regs->sp;
		return false;
	}
	adopt_poll(loop, state, regs);
	send_loop(thread, task, loop, RECORD_LOOP_STATUS, bpf_ktime_get_ns());
	return true;
}

/* When it went into the poll that it is in. If it fell asleep there unseen, that is before `now`.
 */
static __always_inline uint64_t polled_at(const struct loop *loop, const struct task_struct *task,
					  uint64_t now)
{
	const struct stretch *stretch = &loop->stretch;
	uint64_t end = stretch->start + (task->se.sum_exec_runtime - loop->cpu_before) +
		       stretch->slept_ns + stretch->preempted_ns + stretch->stopped_ns;

	return task->nvcsw == loop->sleeps_seen || end > now ? now : end;
}

/* The loop is idle from `now` on. */
static __noinline void end_stretch(const struct thread *thread, struct task_struct *task,
				   struct loop *loop, uint64_t now, bool may_wait)
{
	struct thread_state *state = state_of(task);
	uint64_t duration = now - loop->stretch.start;
	bool looks_again = loop->found_nothing && may_wait && duration < LOOK_AGAIN_NS;

	if (!state || !loop->stretch.start)
		return;
	if (duration >= stall_ns) {
		state->stall_end = now;
		send_loop(thread, task, loop, RECORD_STALL_ENDED, now);
	}
	if (!loop->stretch.is_partial && !looks_again)
		tally_duration(thread, TALLY_KEY(thread, FAMILY_STALL, TALLY_STRETCH, thread->tid),
			       duration);
	loop->stretch.start = 0;
	loop->idle_since = now;
	loop->cpu_before = task->se.sum_exec_runtime;
	loop->gc_before = state->gc_total_ns;
	loop->serves |= state->route != 0;
	state->gc_since = state->route = 0;
}

static __always_inline void leave_poll(void *ctx, struct task_struct *task,
				       const struct pt_regs *regs, long result)
{
	bool may_wait = (int)CALL_FOURTH_ARGUMENT(regs) || CALL_NUMBER(regs) == __NR_epoll_pwait2;
	struct loop *loop = running_loop(task);
	THREAD(thread);
	uint64_t now;

	if (!watched_task(task, &thread))
		return;
	loop = loop ?: new_loop(task, &thread);
	if (!loop || !(is_in_own_poll(loop, regs) || try_poll(ctx, task, loop, &thread)))
		return;
	now = bpf_ktime_get_ns();
	catch_up(loop, task, now, false);
	if (loop->stretch.start)
		end_stretch(&thread, task, loop, may_wait ? polled_at(loop, task, now) : now,
			    may_wait);
	loop->found_nothing = !may_wait && !result;
	start_stretch(loop, task, now);
}

/* Where the socket family is loaded, its program sees to reads, and passes the polls on to this. */
SEC("tp_btf/sys_exit")
int BPF_PROG(on_loop_call, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *state;

	if (is_poll(CALL_NUMBER(regs))) {
		leave_poll(ctx, task, regs, result);
	} else if (CALL_NUMBER(regs) == __NR_read && running_loop(task)) {
		state = state_of(task);
		if (state)
			cut_piece(&state->pieces, regs->sp, bpf_ktime_get_ns());
	}
	return 0;
}

/* Called with the stack at which a thread with no known loop sleeps. False if it is not busy. */
static __always_inline bool settle_unknown(struct task_struct *task, struct loop *loop,
					   uint64_t stack, uint64_t now)
{
	struct thread_state *state = state_of(task);
	struct pt_regs *regs = user_regs(task);
	bool in_poll = is_poll(CALL_NUMBER(regs));

	if (stack_has_js(stack)) {
		if (in_poll)
			loop->nested_frame = regs->sp;
		return true;
	}
	if (in_poll && state) {
		adopt_poll(loop, state, regs);
		loop->idle_since = now;
		loop->cpu_before = task->se.sum_exec_runtime;
	} else if (is_main_thread(task)) {
		return true;
	} else {
		loop->is_helper = true;
	}
	loop->stretch.start = 0;
	return false;
}

static __always_inline bool is_stopped(struct task_struct *task)
{
	struct task_struct___sched *scheduled = (void *)task;

	return task->__state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN) ||
	       (bpf_core_field_exists(scheduled->frozen) &&
		BPF_CORE_READ_BITFIELD_PROBED(scheduled, frozen));
}

static __always_inline enum wait_kind kind_of_wait(const struct loop_wait *wait, bool in_gc)
{
	if (wait->is_stopped)
		return in_gc ? WAIT_STOPPED_IN_GC : WAIT_STOPPED;
	if (wait->is_sleep)
		return in_gc ? WAIT_SLEEP_IN_GC : WAIT_SLEEP;
	return in_gc ? WAIT_PREEMPTED_IN_GC : WAIT_PREEMPTED;
}

static __always_inline void begin_wait(struct task_struct *task, struct loop *loop, uint64_t now,
				       bool sleeps)
{
	bool stopped = sleeps && is_stopped(task);

	loop->wait =
		(struct loop_wait){ now, .is_sleep = sleeps && !stopped, .is_stopped = stopped };
	loop->cpu_before_wait = task->se.sum_exec_runtime;
}

/* A pool's worker waits for its next task in Atomics.wait, which is to it what a poll is. */
static __always_inline bool is_parking(struct task_struct *task, const struct loop *loop,
				       const struct thread_state *state)
{
	return loop->parks && !loop->serves && loop->wait.is_sleep && state && !state->gc_since &&
	       !state->route && CALL_NUMBER(user_regs(task)) == __NR_futex;
}

/* Whether it is about to wait for work. One that is stopped in its poll is not. */
static __always_inline bool sleeps_in_poll(void *ctx, struct task_struct *task, struct loop *loop,
					   const struct thread *thread)
{
	const struct pt_regs *regs = user_regs(task);

	return loop->wait.is_sleep && is_poll(CALL_NUMBER(regs)) &&
	       (is_in_own_poll(loop, regs) || try_poll(ctx, task, loop, thread));
}

static __always_inline void leave_cpu(void *ctx, struct task_struct *task, struct loop *loop,
				      bool sleeps, uint64_t now)
{
	const struct thread_state *state = state_of(task);
	bool in_gc = state && state->gc_since, wants_stack;
	THREAD(thread);

	begin_wait(task, loop, now, sleeps);
	loop->sleeps_seen = task->nvcsw;
	if (!watched_task(task, &thread)) {
		loop->wait_kind = kind_of_wait(&loop->wait, in_gc);
		return;
	}
	if (sleeps_in_poll(ctx, task, loop, &thread)) {
		end_stretch(&thread, task, loop, now, true);
		return;
	}
	if (is_parking(task, loop, state)) {
		end_stretch(&thread, task, loop, now, true);
		loop->wait_kind = WAIT_PARKED;
		return;
	}
	loop->wait.route = current_route();
	/* A sleep may be long from its start. Preemption is common, and samples explain most. */
	wants_stack = !in_gc && (sleeps || now - loop->stretch.start >= stall_ns / 4);
	if (wants_stack &&
	    may_capture(&loop->stacks_repaid_at, now, WAIT_STACK_INTERVAL_NS, WAIT_STACK_BURST)) {
		loop->wait.stack = capture_stack(ctx, &thread, 0);
		if (loop->wait.is_sleep && loop->descriptor == NO_DESCRIPTOR && loop->wait.stack &&
		    !settle_unknown(task, loop, loop->wait.stack, now))
			return;
	}
	loop->wait_kind = kind_of_wait(&loop->wait, in_gc);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *previous, struct task_struct *next)
{
	struct loop *loop = running_loop(previous);
	uint64_t now;

	if (loop && !loop->is_helper) {
		now = bpf_ktime_get_ns();
		catch_up(loop, previous, now, !is_poll(CALL_NUMBER(user_regs(previous))));
		if (loop->stretch.start)
			leave_cpu(ctx, previous, loop, goes_to_sleep(preempted, previous), now);
	}
	running_loop(next);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_thread_exit, struct task_struct *task)
{
	struct loop *loop = loop_of(task);
	THREAD(thread);

	if (!loop)
		return 0;
	if (known_task(task, &thread))
		send_loop(&thread, task, loop, RECORD_LOOP_GONE, bpf_ktime_get_ns());
	loop->stretch.start = 0;
	return 0;
}

/* A sleeping thread makes no call and takes no sample, so its stack is read from outside. */
static __always_inline void inspect_sleeper(struct task_struct *task, struct loop *loop,
					    const struct thread *thread)
{
	const struct thread_state *state = state_of(task);
	uint64_t start = loop->stretch.start, asleep_since = loop->wait.start;
	uint64_t stack = capture_task_stack(task, thread);

	if (task->__state == TASK_RUNNING || loop->stretch.start != start ||
	    loop->wait.start != asleep_since)
		return; /* it ran meanwhile */
	if (is_in_own_poll(loop, user_regs(task)) && !is_stopped(task)) {
		if (loop->wait_kind == WAIT_NONE)
			end_stretch(thread, task, loop, polled_at(loop, task, bpf_ktime_get_ns()),
				    true);
		return;
	}
	/* One that is stopped in its poll is not waiting for work. */
	if (loop->descriptor == NO_DESCRIPTOR && !is_stopped(task) &&
	    !settle_unknown(task, loop, stack, start))
		return;
	if (!asleep_since) {
		begin_wait(task, loop, start, true);
		loop->wait_kind = kind_of_wait(&loop->wait, state && state->gc_since);
	}
	if (loop->wait_kind == WAIT_SLEEP || loop->wait_kind == WAIT_STOPPED)
		loop->wait.stack = stack;
}

/* Ends the stretch in progress, which may hold waits for work that were not known as such. */
static __always_inline void start_parking(struct task_struct *task, struct loop *loop,
					  const struct thread *thread)
{
	const struct thread_state *state = state_of(task);
	uint64_t now = bpf_ktime_get_ns();
	bool sleeps = loop->wait_kind == WAIT_SLEEP;

	if (loop->stretch.start && state) {
		send_loop(thread, task, loop, RECORD_STALL_ENDED, now);
		loop->gc_before = state->gc_total_ns;
		start_stretch(loop, task, now);
		loop->stretch.is_partial = true;
		begin_wait(task, loop, now, sleeps);
	}
	loop->parks = true;
	if (sleeps && is_parking(task, loop, state)) {
		loop->stretch.start = 0;
		loop->idle_since = now;
		loop->wait_kind = WAIT_PARKED;
	}
}

/* Run by user space over the threads of one process: at attach, every second, and at the end. */
SEC("iter.s/task")
int inspect(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	THREAD(thread);
	struct loop *loop;

	if (!may_inspect(task, &thread))
		return 0;
	loop = loop_of(task);
	if (!loop || starts_afresh)
		loop = new_loop(task, &thread);
	if (!loop)
		return 0;
	catch_up(loop, task, bpf_ktime_get_ns(), false);
	if (loop->stretch.start && task->__state != TASK_RUNNING &&
	    (loop->descriptor == NO_DESCRIPTOR || !loop->wait.stack ||
	     loop->wait_kind == WAIT_NONE))
		inspect_sleeper(task, loop, &thread);
	if (thread.tid == parking_tid && !loop->parks)
		start_parking(task, loop, &thread);
	if (!loop->is_helper)
		send_loop(&thread, task, loop, RECORD_LOOP_STATUS, bpf_ktime_get_ns());
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
