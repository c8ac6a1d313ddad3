/*
 * Every uprobe's program starts with hook_hit(). It is a SEC("uprobe"), attached through
 * src/hooks/hooks.h.
 *
 * Such a program can be preempted by another thread that runs it on the same CPU. So it may keep
 * nothing in a per-CPU map: its scratch space is task storage, or a slot that it takes atomically.
 */
#pragma once

#include "hook.h"
#include "lib/stack.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MAX_HOOK_BUDGETS);
	__type(key, uint32_t);
	__type(value, struct hook_budget);
} hook_budgets SEC(".maps");

/* Always empty. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint32_t);
} no_programs SEC(".maps");

/*
 * From Linux 6.13 a program with a large frame gets one private stack for each CPU, which a thread
 * that preempts it overwrites. A program that holds a tail call never gets one, even if the call
 * goes nowhere. hooks.c attaches no program that lacks this.
 */
static __always_inline void stay_on_thread_stack(void *ctx)
{
	bpf_tail_call(ctx, &no_programs, 0);
}

static __always_inline union hook_cookie whole_cookie(void *ctx)
{
	return (union hook_cookie){ .bits = bpf_get_attach_cookie(ctx) };
}

/* The cookie of its struct hook. */
static __always_inline uint32_t hook_cookie(void *ctx)
{
	return whole_cookie(ctx).own;
}

/* False once the budget is spent. Threads may race here, and then pay a little less. */
static __always_inline bool hook_charge(void *ctx, uint64_t now, uint64_t cost_ns)
{
	uint32_t index = whole_cookie(ctx).budget;
	struct hook_budget *budget = bpf_map_lookup_elem(&hook_budgets, &index);
	uint64_t debt;

	if (!budget || budget->is_spent)
		return false;
	debt = READ_ONCE(budget->repaid_at);
	debt = (debt > now ? debt - now : 0) + cost_ns * budget->divisor;
	budget->repaid_at = now + debt;
	budget->cost_ns += cost_ns;
	if (debt > HOOK_BURST_NS * budget->divisor)
		budget->is_spent = true;
	return true;
}

/* Fills in `thread` if the current one is watched, and the hook is within its budget. */
static __always_inline bool hook_hit(void *ctx, struct thread *thread)
{
	stay_on_thread_stack(ctx);
	if (!watched(thread))
		return false;
	thread->entry_ns = HOOK_TRAP_NS;
	return hook_charge(ctx, bpf_ktime_get_ns(), HOOK_TRAP_NS);
}

static __always_inline uint64_t walk_cost(uint64_t elapsed_ns)
{
	return elapsed_ns < LONGEST_RUN_NS ? elapsed_ns : LONGEST_RUN_NS;
}

/* capture_stack(), which costs many traps, charged to the budget. */
static __always_inline uint64_t hook_stack(void *ctx, const struct thread *thread)
{
	uint64_t start = bpf_ktime_get_ns();
	uint64_t stack = capture_stack(ctx, thread, 0);
	uint64_t end = bpf_ktime_get_ns();

	hook_charge(ctx, end, walk_cost(end - start));
	return stack;
}
