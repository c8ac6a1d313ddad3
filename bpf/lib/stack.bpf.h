/* Capturing a thread's stack, and giving it an id. */
#pragma once

#include "lib/awaiting_request.bpf.h"
#include "lib/unwind.bpf.h"

#define SENT_STACKS 4096
#define WALK_SLOTS 32
#define WALK_SLOT_TRIES 6
#define MAX_EXIT_FRAME_DISTANCE (8 << 20)

enum capture_flags {
	CAPTURE_KERNEL = 1 << 0,      /* the kernel's frames too */
	CAPTURE_PAST_TRACER = 1 << 1, /* but not the program's own, and its caller's */
};

/* The ids that user space has, each at the place that it picks. One pushed out is sent again. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SENT_STACKS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} sent_stacks SEC(".maps");

/*
 * A sample can interrupt a tracepoint that preempted a uprobe, so a walk cannot own its CPU's
 * scratch space. It takes a slot from this pool, whose size does not grow with the CPUs.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, WALK_SLOTS);
	__type(key, uint32_t);
	__type(value, struct walk);
} walks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, KNOWN_ISOLATES);
	__type(key, uint32_t);
	__type(value, struct known_isolate);
} known_isolates SEC(".maps");

struct walk_context {
	struct walk *walk;
	struct unwind_process *process;
	struct task_struct *task;
};

/* Returns WALK_SLOTS when all that it tried are taken. */
GLOBAL_FUNCTION uint32_t unwind_take_slot(void)
{
	uint32_t slot = bpf_get_smp_processor_id();

	for (int i = 0; i < WALK_SLOT_TRIES; i++, slot += 7) {
		struct walk *walk;

		slot %= WALK_SLOTS;
		walk = bpf_map_lookup_elem(&walks, &slot);
		if (walk && !__sync_val_compare_and_swap(&walk->is_taken, 0, 1))
			return slot;
	}
	return WALK_SLOTS;
}

static __always_inline struct walk *take_walk(const struct thread *thread)
{
	uint32_t slot = unwind_take_slot();
	struct walk *walk = bpf_map_lookup_elem(&walks, &slot);

	if (!walk) {
		count_drop(thread, FAMILY_UNWIND, DROP_WALKS_BUSY);
		return NULL;
	}
	walk->stack.record = record_of(thread, FAMILY_CORE, RECORD_STACK, bpf_ktime_get_ns());
	walk->stack.kernel_count = 0;
	return walk;
}

static __always_inline void begin_walk(struct walk *walk, struct task_struct *task)
{
	copy_registers(&walk->at, (struct pt_regs *)bpf_task_pt_regs(task));
	note_uprobes(walk, task);
	BPF_CORE_READ_INTO(&walk->stack.comm, task, comm);
	walk->stack.user_count = walk->sure_frames = 0;
	walk->was_interrupted = walk->has_live_registers = walk->has_exact_sp = true;
	walk->has_js = walk->is_in_microtask = false;
	walk->script_frames = walk->stack.resumed_count = walk->stack.awaiter_count = 0;
	walk->stack.route = 0;
	/* A thread that only ever runs in the kernel, such as io_uring's, has no registers. */
	walk->is_whole = !walk->at.pc;
	walk->first_sp = walk->at.sp;
	walk->block_address = 1;
	walk->hash = walk->receivers = 0;
	mix(walk,
	    walk->stack.record.time >> STACK_ID_LIFETIME_SHIFT << 32 | walk->stack.record.tid);
	v8_begin_walk(&walk->memo);
}

static __always_inline struct unwind_process *process_of(const struct walk *walk)
{
	uint32_t pid = walk->stack.record.pid;

	return bpf_map_lookup_elem(&unwind_processes, &pid);
}

static long step_task(uint32_t index, struct walk_context *context)
{
	return !context->task || !unwind_step(context->walk, context->task, context->process);
}

static __always_inline struct known_isolate *isolate_of(const struct walk *walk)
{
	uint32_t index = walk->stack.record.tid % KNOWN_ISOLATES;

	return bpf_map_lookup_elem(&known_isolates, &index);
}

static __always_inline void note_root(const struct walk *walk, uint64_t root)
{
	struct known_isolate *isolate = isolate_of(walk);

	if (isolate)
		*isolate = (struct known_isolate){ walk->stack.record.pid, walk->stack.record.tid,
						   root };
}

/* The thread's root register, or 0. */
static __always_inline uint64_t root_of(const struct walk *walk,
					const struct unwind_process *process)
{
	const struct known_isolate *isolate = isolate_of(walk);

	/* A sample in the builtin that enters JavaScript may see the register before it is set. */
	if (walk->stack.record.tid == walk->stack.record.pid && process->v8.awaits.main_root)
		return process->v8.awaits.main_root;
	return isolate && isolate->tid == walk->stack.record.tid &&
			       isolate->pid == walk->stack.record.pid
		       ? isolate->root
		       : 0;
}

/*
 * When JavaScript calls native code, V8 leaves an exit frame and notes it in the isolate. A walk
 * that got lost in that code can go on from there, after a frame that stands for what it missed.
 */
static __always_inline bool resume_at_exit_frame(struct walk *walk,
						 const struct unwind_process *process, uint64_t sp)
{
	uint64_t root = root_of(walk, process), fp;

	if (walk->has_js || !process->v8.c_entry_fp || !root)
		return false;
	fp = stack_word(walk, NULL, root + process->v8.c_entry_fp);
	if (fp - sp > MAX_EXIT_FRAME_DISTANCE)
		return false;
	walk->stack.user_count = walk->sure_frames ?: walk->stack.user_count;
	add_frame(walk, 0);
	walk->at.fp = stack_word(walk, NULL, fp);
	walk->at.pc = stack_word(walk, NULL, fp + WORD) & CODE_ADDRESS_MASK;
	walk->at.sp = fp + 2 * WORD;
	walk->was_interrupted = walk->has_live_registers = walk->has_exact_sp = false;
	return true;
}

/* This comes before the stack in the ring, so the library is known by the time that is named. */
static __always_inline void report_new_code(const struct walk *walk, struct unwind_process *process)
{
	uint32_t code_pages = bpf_get_current_task_btf()->mm->exec_vm;
	struct record record = walk->stack.record;

	record.family = FAMILY_UNWIND;
	record.type = RECORD_CODE_CHANGED;
	if (code_pages != process->code_pages &&
	    !bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP))
		process->code_pages = code_pages;
}

/* For a walk that found no next frame. Returns whether it can go on after all. */
GLOBAL_FUNCTION int unwind_recover(struct walk *walk, struct unwind_process *process)
{
	uint64_t first_sp;

	if (!walk || !process || walk->is_whole || !walk->first_sp ||
	    walk->stack.user_count >= MAX_USER_FRAMES)
		return false;
	first_sp = walk->first_sp;
	walk->first_sp = 0;
	report_new_code(walk, process);
	return resume_at_exit_frame(walk, process, first_sp);
}

static long step_current(uint32_t index, struct walk_context *context)
{
	return !unwind_step(context->walk, NULL, context->process) &&
	       !unwind_recover(context->walk, context->process);
}

GLOBAL_FUNCTION int unwind_current(struct walk *walk)
{
	struct walk_context context = { walk };

	if (!walk)
		return 0;
	begin_walk(walk, bpf_get_current_task_btf());
	context.process = process_of(walk);
	if (!context.process || walk->is_whole)
		return 0;
	if (unwind_locate(context.process, walk->at.pc, &walk->found) == CODE_BUILTIN)
		note_root(walk, walk->at.v8_root);
	bpf_loop(2 * MAX_USER_FRAMES, step_current, &context, 0);
	if (walk->stack.user_count && walk->stack.user[0].v8.kind == V8_FRAME_FUNCTION)
		note_root(walk, walk->at.v8_root);
	return 0;
}

/* Readies walk->chain, and returns the microtask that is running; 0 where that is unknown. */
GLOBAL_FUNCTION uint64_t unwind_current_microtask(struct walk *walk)
{
	const struct unwind_process *process = walk ? process_of(walk) : NULL;
	uint64_t root = process ? root_of(walk, process) : 0;

	if (!root)
		return 0;
	walk->chain.reader.layout = process->v8;
	return v8_load_word(&walk->chain.reader, root + process->v8.awaits.current_microtask);
}

static long add_awaiter(uint32_t index, struct walk **context)
{
	struct walk *walk = *context;
	struct raw_frame *frame;

	index += walk->chain.starts_with_resumed;
	if (index >= walk->chain.frame_count || !(frame = add_frame(walk, 0)))
		return 1;
	frame->v8 = walk->chain.frames[bounded(index, MAX_AWAITERS)];
	mix_v8_frame(walk, &frame->v8);
	walk->stack.awaiter_count++;
	return 0;
}

GLOBAL_FUNCTION int unwind_add_awaiters(struct walk *walk)
{
	if (walk)
		bpf_loop(MAX_AWAITERS, add_awaiter, &walk, 0);
	return 0;
}

/* Fills in walk->chain. Returns the descriptor of its request, in walk->request; or less than 0. */
static __always_inline int follow_microtask(struct walk *walk, const struct thread *thread,
					    uint64_t task)
{
	int descriptor;

	awaits_follow(&walk->chain, task);
	if (walk->chain.promise)
		count_drop(thread, FAMILY_UNWIND, DROP_AWAITS_TOO_DEEP);
	descriptor = request_find_descriptor(&walk->chain);
	return descriptor >= 0 && request_on_descriptor(thread, descriptor, &walk->request)
		       ? descriptor
		       : NO_DESCRIPTOR;
}

/* A stack in a microtask goes on through the functions that await it, to their request. */
static __always_inline void add_awaits(struct walk *walk, const struct thread *thread)
{
	uint64_t task = unwind_current_microtask(walk);

	if (!task) {
		count_drop(thread, FAMILY_UNWIND, DROP_ISOLATE_UNKNOWN);
		return;
	}
	walk->chain.names_past_forks = false;
	if (follow_microtask(walk, thread, task) >= 0)
		walk->stack.route = walk->request.route;
	mix(walk, walk->stack.route);
	if (walk->stack.resumed_count)
		unwind_add_awaiters(walk);
}

static long mix_kernel_frame(uint32_t index, struct walk **walk)
{
	mix(*walk, (*walk)->stack.kernel[index % MAX_KERNEL_FRAMES]);
	return 0;
}

/* Returns the stack's id once user space has the stack, or 0. */
GLOBAL_FUNCTION uint64_t unwind_publish(struct walk *walk)
{
	const struct control *control = get_control();
	uint64_t id, count, *sent;
	uint32_t index;

	if (!walk || !control)
		return 0;
	bpf_loop(walk->stack.kernel_count, mix_kernel_frame, &walk, 0);
	walk->stack.flags = walk->is_whole ? 0 : STACK_TRUNCATED;
	mix(walk, walk->stack.flags);
	id = (walk->hash & ~STACK_ID_HAS_JS) | STACK_ID_VALID |
	     (walk->has_js ? STACK_ID_HAS_JS : 0);
	walk->stack.id = id;
	index = (id >> 32) % SENT_STACKS;
	sent = bpf_map_lookup_elem(&sent_stacks, &index);
	count = walk->stack.user_count;
	barrier_var(count);
	if (!sent || count > MAX_USER_FRAMES)
		return 0;
	if (*sent != id &&
	    !try_send(control, &walk->stack,
		      offsetof(struct stack_record, user) + count * sizeof(struct raw_frame)))
		return 0;
	*sent = id;
	return id;
}

static __always_inline void release_walk(struct walk *walk)
{
	__sync_lock_test_and_set(&walk->is_taken, 0);
}

static __always_inline uint64_t end_walk(struct walk *walk)
{
	uint64_t id = unwind_publish(walk);

	release_walk(walk);
	return id;
}

/*
 * Returns the stack's id, or 0 when it could not be kept. Works from any kind of program. It needs
 * 192 of the 512 bytes of stack that a program has, and 5 of its 8 nested calls.
 */
static __always_inline uint64_t capture_sample(void *ctx, const struct thread *thread,
					       uint32_t flags, uint64_t *receivers)
{
	struct walk *walk = take_walk(thread);

	if (!walk)
		return 0;
	if (flags & CAPTURE_KERNEL) {
		long size = bpf_get_stack(ctx, walk->stack.kernel, sizeof(walk->stack.kernel),
					  flags & CAPTURE_PAST_TRACER ? 2 : 0);

		walk->stack.kernel_count = size > 0 ? (uint64_t)size / WORD : 0;
	}
	unwind_current(walk);
	if (walk->is_in_microtask)
		add_awaits(walk, thread);
	if (receivers)
		*receivers = walk->receivers;
	return end_walk(walk);
}

static __always_inline uint64_t capture_stack(void *ctx, const struct thread *thread,
					      uint32_t flags)
{
	return capture_sample(ctx, thread, flags, NULL);
}

/* The same for another task, which must be asleep, from a sleepable iterator. No kernel frames. */
static __always_inline uint64_t capture_task_stack(struct task_struct *task,
						   const struct thread *thread)
{
	struct walk_context context = { take_walk(thread), NULL, task };

	if (!context.walk)
		return 0;
	begin_walk(context.walk, task);
	context.process = process_of(context.walk);
	if (context.process && !context.walk->is_whole)
		bpf_loop(MAX_USER_FRAMES, step_task, &context, 0);
	return end_walk(context.walk);
}
