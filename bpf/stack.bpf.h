/* Capturing the current thread's stack, and giving it an id. */
#pragma once

#include "core.bpf.h"
#include "stack.h"

/* An address names a function only until V8 moves or frees it, so ids expire: every 268 ms. */
#define STACK_ID_LIFETIME_SHIFT 28

enum capture_flags {
	CAPTURE_KERNEL = 1 << 0, /* the kernel's frames too */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, uint64_t);
	__type(value, uint8_t);
} known_stacks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct stack_record);
} stack_scratch SEC(".maps");

struct walk {
	struct stack_record *stack;
	uint64_t pc, fp, hash;
};

static long walk_frame(uint32_t index, struct walk *walk)
{
	uint64_t words[2];

	if (index >= MAX_USER_FRAMES)
		return 1;
	walk->stack->user[index] = (struct raw_frame){ .pc = walk->pc };
	walk->stack->user_count = index + 1;
	walk->hash = (walk->hash ^ walk->pc) * 0x9e3779b97f4a7c15;
	if (bpf_probe_read_user(words, sizeof(words), (void *)walk->fp))
		return 1;
	walk->fp = words[0];
	walk->pc = words[1];
	return 0;
}

/* Returns the stack's id, or 0 when it could not be kept. Works from any kind of program. */
static __noinline __attribute__((unused)) uint64_t
capture_stack(void *ctx, const struct thread *thread, uint32_t flags)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
	uint64_t now = bpf_ktime_get_ns(), count;
	uint32_t zero = 0;
	struct walk walk = {
		.stack = bpf_map_lookup_elem(&stack_scratch, &zero),
		.pc = PT_REGS_IP_CORE(regs),
		.fp = PT_REGS_FP_CORE(regs),
		.hash = (now >> STACK_ID_LIFETIME_SHIFT << 32 | thread->tid) * 0x9e3779b97f4a7c15,
	};
	struct stack_record *stack = walk.stack;
	long bytes = 0;

	if (!stack)
		return 0;
	if (flags & CAPTURE_KERNEL)
		bytes = bpf_get_stack(ctx, stack->kernel, sizeof(stack->kernel), 0);
	stack->kernel_count = bytes > 0 ? (uint64_t)bytes / 8 : 0;
	if (bytes > 0)
		walk.hash += stack->kernel[0];
	bpf_loop(MAX_USER_FRAMES, walk_frame, &walk, 0);
	stack->id = walk.hash | 1;
	if (bpf_map_lookup_elem(&known_stacks, &stack->id))
		return stack->id;

	count = stack->user_count;
	if (count > MAX_USER_FRAMES)
		return 0;
	stack->record = record_of(thread, FAMILY_CORE, RECORD_STACK, now);
	bpf_get_current_comm(stack->comm, sizeof(stack->comm));
	if (!try_send(thread->control, stack,
		      offsetof(struct stack_record, user) + count * sizeof(struct raw_frame)))
		return 0;
	bpf_map_update_elem(&known_stacks, &stack->id, &zero, BPF_ANY);
	return stack->id;
}
