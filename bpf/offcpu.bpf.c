/*
 * Where threads sleep, and for how long. Waiting for work is left out: a poll with no JavaScript on
 * the stack, and a futex on a thread that runs none.
 */
#include "offcpu.h"
#include "lib/sleep.bpf.h"
#include "lib/tally.bpf.h"

#define STACK_INTERVAL_NS 200000
#define STACK_BURST 512

const volatile struct event_config offcpu_event;

/* For `inspect`: forget what an earlier attachment, or the program before an exec, left. */
bool starts_afresh;

struct sleeper {
	uint64_t since;		/* 0 unless it is in a sleep that counts */
	uint64_t counted_until; /* a long sleep is added to the profile as it goes on */
	uint64_t cpu_before;	/* the thread's total when it fell asleep */
	uint64_t stack, route;
	uint64_t idle_frame; /* the stack pointer at its latest wait for work */
	uint64_t stacks_repaid_at;
	bool runs_js;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct sleeper);
} sleepers SEC(".maps");

static __always_inline struct sleeper *sleeper_of(struct task_struct *task, uint64_t flags)
{
	return bpf_task_storage_get(&sleepers, task, NULL, flags);
}

static __always_inline bool may_be_idle(const struct sleeper *sleeper, const struct pt_regs *regs)
{
	return is_poll(CALL_NUMBER(regs)) || (CALL_NUMBER(regs) == __NR_futex && !sleeper->runs_js);
}

static __always_inline void fall_asleep(struct sleeper *sleeper, struct task_struct *task,
					uint64_t stack, uint64_t now)
{
	const struct pt_regs *regs = user_regs(task);

	sleeper->runs_js |= stack_has_js(stack) || is_main_thread(task);
	if (may_be_idle(sleeper, regs) && !stack_has_js(stack)) {
		sleeper->idle_frame = stack ? regs->sp : 0;
		return;
	}
	sleeper->stack = stack;
	sleeper->cpu_before = task->se.sum_exec_runtime;
	sleeper->since = sleeper->counted_until = now;
}

static __always_inline void leave_cpu(void *ctx, struct task_struct *task, struct sleeper *sleeper)
{
	const struct pt_regs *regs = user_regs(task);
	THREAD(thread);
	uint64_t now;

	if ((may_be_idle(sleeper, regs) && regs->sp == sleeper->idle_frame) ||
	    task->flags & PF_EXITING || !watched_task(task, &thread))
		return;
	now = bpf_ktime_get_ns();
	if (!may_capture(&sleeper->stacks_repaid_at, now, STACK_INTERVAL_NS, STACK_BURST)) {
		count_drop(&thread, FAMILY_OFFCPU, DROP_SLEEP_TOO_FREQUENT);
		return;
	}
	sleeper->route = current_route();
	fall_asleep(sleeper, task,
		    capture_stack(ctx, &thread, CAPTURE_KERNEL | CAPTURE_PAST_TRACER), now);
}

/* An inspection may run on one CPU while the thread wakes on another: each part has one taker. */
static __always_inline void count_part(const struct thread *thread, struct sleeper *sleeper,
				       uint64_t from, uint64_t until)
{
	if (offcpu_event.stacks && from && from < until)
		tally_stack(thread, offcpu_event.slot, sleeper->stack, sleeper->route,
			    (until - from + 500) / 1000);
}

static __always_inline void wake(struct task_struct *task, struct sleeper *sleeper)
{
	uint64_t since = sleeper->since;
	uint64_t until = back_on_cpu_at(task, sleeper->cpu_before, bpf_ktime_get_ns());
	uint64_t from = __sync_lock_test_and_set(&sleeper->counted_until, 0);
	struct line_record line = { .duration_ns = until - since, .slot = offcpu_event.slot };
	THREAD(thread);

	sleeper->since = 0;
	if (until < since || !watched_task(task, &thread))
		return;
	count_part(&thread, sleeper, from, until);
	tally_duration(&thread, TALLY_KEY(&thread, FAMILY_OFFCPU, TALLY_SLEEP, thread.tid),
		       line.duration_ns);
	if (wants_line(&offcpu_event, line.duration_ns)) {
		line.record = record_of(&thread, FAMILY_OFFCPU, 0, since);
		line.stack = offcpu_event.stacks ? sleeper->stack : 0;
		send(&thread, &line, sizeof(line));
	}
}

/* As sleeper_of(), for a thread that has the CPU, and so is asleep no longer. */
static __always_inline struct sleeper *awake(struct task_struct *task)
{
	struct sleeper *sleeper = sleeper_of(task, 0);

	if (sleeper && sleeper->since)
		wake(task, sleeper);
	return sleeper;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *previous, struct task_struct *next)
{
	struct sleeper *sleeper = awake(previous);

	if (sleeper && goes_to_sleep(preempted, previous))
		leave_cpu(ctx, previous, sleeper);
	awake(next);
	return 0;
}

static __always_inline struct sleeper *new_sleeper(struct task_struct *task,
						   const struct thread *thread)
{
	struct sleeper *sleeper = sleeper_of(task, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (sleeper)
		*sleeper = (struct sleeper){};
	else
		count_drop(thread, FAMILY_OFFCPU, DROP_SLEEP_NO_MEMORY);
	return sleeper;
}

/* Storage is made here because the scheduler's locks are no place to allocate. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_new_thread, struct task_struct *parent, struct task_struct *child)
{
	THREAD(thread);

	if (parent->tgid == child->tgid && known_task(child, &thread))
		new_sleeper(child, &thread);
	return 0;
}

/* Finds the sleeps that began before attach, and counts those that are still going on. */
SEC("iter.s/task")
int inspect(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	uint64_t now = bpf_ktime_get_ns(), stack, from, until;
	struct sleeper *sleeper;
	THREAD(thread);

	if (!may_inspect(task, &thread))
		return 0;
	sleeper = starts_afresh ? new_sleeper(task, &thread) : sleeper_of(task, 0);
	if (!sleeper)
		return 0;
	if (starts_afresh && task->__state != TASK_RUNNING) {
		stack = capture_task_stack(task, &thread);
		if (task->__state != TASK_RUNNING && !sleeper->since)
			fall_asleep(sleeper, task, stack, now);
		return 0;
	}
	from = sleeper->counted_until;
	until = back_on_cpu_at(task, sleeper->cpu_before, now);
	if (from && from < until &&
	    __sync_bool_compare_and_swap(&sleeper->counted_until, from, until))
		count_part(&thread, sleeper, from, until);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
