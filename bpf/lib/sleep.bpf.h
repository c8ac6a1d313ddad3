/* What the families that follow threads off the CPU share. */
#pragma once

#include <asm/unistd.h>

#include "kernel/sched.h"
#include "lib/stack.bpf.h"

#if defined(__TARGET_ARCH_x86)
#define CALL_NUMBER(regs) ((int)(regs)->orig_ax)
#define CALL_FIRST_ARGUMENT(regs) ((regs)->di)
#define CALL_FOURTH_ARGUMENT(regs) ((regs)->r10)
#else
#define CALL_NUMBER(regs) ((regs)->syscallno)
#define CALL_FIRST_ARGUMENT(regs) ((regs)->orig_x0)
#define CALL_FOURTH_ARGUMENT(regs) ((regs)->regs[3])
#endif

static __always_inline bool is_poll(long number)
{
#ifdef __NR_epoll_wait
	if (number == __NR_epoll_wait)
		return true;
#endif
	return number == __NR_epoll_pwait || number == __NR_epoll_pwait2;
}

/* As they were when it last entered the kernel. */
static __always_inline struct pt_regs *user_regs(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

static __always_inline bool is_main_thread(const struct task_struct *task)
{
	return task->pid == task->tgid;
}

/* How long it has waited for a CPU in all; 0 where the kernel keeps no count. */
static __always_inline uint64_t total_queued(struct task_struct *task)
{
	struct task_struct___sched *scheduled = (void *)task;

	return bpf_core_field_exists(scheduled->sched_info) ? scheduled->sched_info.run_delay : 0;
}

/* Of the task that sched_switch takes off the CPU. */
static __always_inline bool goes_to_sleep(bool preempted, const struct task_struct *task)
{
	return !preempted && task->__state != TASK_RUNNING;
}

/*
 * When a thread that left the CPU, having used `cpu_ns` in all, got it back; `now` if it has not.
 * The switch back may never be seen: a kernel can skip BPF programs for the task that it leaves.
 * This is late by at most a scheduler tick, since that is when a running thread's total grows.
 */
static __always_inline uint64_t back_on_cpu_at(const struct task_struct *task, uint64_t cpu_ns,
					       uint64_t now)
{
	return now - (task->se.sum_exec_runtime - cpu_ns);
}

/* For an iterator, whose last call has no task. It also runs once when counting has been paused. */
static __always_inline bool may_inspect(struct task_struct *task, struct thread *thread)
{
	return task && !(task->flags & PF_EXITING) && known_task(task, thread) &&
	       thread->process->active;
}

/* Allows one stack each `interval_ns` on average, and `burst` of them at once. */
static __always_inline bool may_capture(uint64_t *repaid_at, uint64_t now, uint64_t interval_ns,
					uint64_t burst)
{
	if (*repaid_at > now + interval_ns * burst)
		return false;
	*repaid_at = (*repaid_at > now ? *repaid_at : now) + interval_ns;
	return true;
}
