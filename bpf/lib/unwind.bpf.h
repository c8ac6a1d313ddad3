/*
 * One step of a stack walk: record a frame, and find its caller's.
 *
 * Code in a file is unwound by that file's table. V8's generated code keeps a frame pointer, except
 * at its very start and end. Whatever was not read from .eh_frame is believed only if the return
 * address that it gives follows a call.
 *
 * All state is in a map, and whatever reads no memory is a global function, so the verifier sees
 * little and sees it once. Whatever takes a `task` is inlined: a program that must not sleep may
 * not reach the helper that reads another task, even in dead code.
 */
#pragma once

#include "kernel/uprobes.h"
#include "stack.h"
#include "lib/awaits.bpf.h"
#include "lib/user_memory.bpf.h"
#include "net/request.bpf.h"

#if defined(__TARGET_ARCH_arm64)
#include "lib/unwind_arm64.bpf.h"
#else
#include "lib/unwind_x86.bpf.h"
#endif

#define WORD 8L
/* Aligned, so a block never reaches into a page that the stack does not have. */
#define STACK_BLOCK_SIZE 1024
#define XOL_AREA_SIZE 4096
/* Between two frames: the return just used, and those of its tail calls. */
#define MAX_PASSED_RETURNS 6

#define FRAME_POINTER_RULE                                                                         \
	((struct unwind_rule){ .kind = UNWIND_FP, .offset = 2, .fp_slot = -2, .return_slot = -1 })

struct walk {
	uint64_t is_taken;
	uint64_t hash;
	uint64_t receivers; /* as in a tick_record */
	struct registers at;
	union packed_rule found;
	uint32_t code_kind;
	uint32_t sure_frames;	 /* how many came before the first guess; 0 without one */
	bool was_interrupted;	 /* the pc is the next instruction, and not a return address */
	bool has_live_registers; /* V8's are still as the innermost frame had them */
	bool has_exact_sp;
	bool has_js, is_whole;
	bool is_in_microtask;
	uint16_t script_frames; /* how many there are up to the latest JavaScript function */
	uint64_t first_sp;	/* 0 once the walk has been resumed */
	uint64_t trampoline;	/* of uretprobes, or 0 */
	struct return_instance *pending_return;
	uint64_t block_address;
	uint64_t block[STACK_BLOCK_SIZE / WORD];
	struct code_window code;
	struct v8_site site;
	struct v8_memo memo;
	struct await_chain chain;
	struct request_view request;
	struct stack_record stack;
};

static __always_inline uint64_t read_stack_word(struct walk *walk, struct task_struct *task,
						uint64_t address)
{
	uint64_t block_address = address & -STACK_BLOCK_SIZE;

	if (block_address != walk->block_address) {
		walk->block_address = block_address;
		read_user(task, walk->block, sizeof(walk->block), block_address);
	}
	return walk->block[address % STACK_BLOCK_SIZE / WORD];
}

GLOBAL_FUNCTION uint64_t unwind_own_stack_word(struct walk *walk, uint64_t address)
{
	return walk ? read_stack_word(walk, NULL, address) : 0;
}

/* 0 where it cannot be read. */
static __always_inline uint64_t stack_word(struct walk *walk, struct task_struct *task,
					   uint64_t address)
{
	return task ? read_stack_word(walk, task, address) : unwind_own_stack_word(walk, address);
}

static __always_inline uint64_t code_before(struct task_struct *task, uint64_t address)
{
	uint64_t code;

	read_user(task, &code, WORD, (address & CODE_ADDRESS_MASK) - WORD);
	return code;
}

static __always_inline void mix(struct walk *walk, uint64_t word)
{
	uint64_t hash = (walk->hash ^ word) * GOLDEN_RATIO;

	walk->hash = hash ^ hash >> 32;
}

static __always_inline uint64_t sp_after_return(struct return_instance *pending)
{
	return BPF_CORE_READ(pending, stack) + (HAS_LINK_REGISTER ? 0 : WORD);
}

/* A uretprobe replaces a return address with its trampoline, and the kernel keeps the real one. */
GLOBAL_FUNCTION int unwind_undo_uretprobe(struct walk *walk)
{
	struct return_instance *pending;

	if (!walk)
		return 0;
	pending = walk->pending_return;
#pragma nounroll
	for (int i = 0; i < MAX_PASSED_RETURNS && sp_after_return(pending) < walk->at.sp; i++)
		pending = BPF_CORE_READ(pending, next);
	walk->pending_return = pending;
	walk->at.pc = BPF_CORE_READ(pending, orig_ret_vaddr) & CODE_ADDRESS_MASK;
	return 0;
}

/* A thread in the kernel's page for uprobes is returning from, or stepping in, its own code. */
static __always_inline void note_uprobes(struct walk *walk, struct task_struct *task)
{
	struct task_struct___uprobes *probed = (void *)task;
	struct uprobe_task *state;
	uint64_t offset;

	walk->trampoline = 0;
	if (!bpf_core_field_exists(probed->utask) || !(state = BPF_CORE_READ(probed, utask)))
		return;
	walk->trampoline = BPF_CORE_READ(probed, mm, uprobes_state.xol_area, vaddr);
	walk->pending_return = BPF_CORE_READ(state, return_instances);
	offset = walk->at.pc - walk->trampoline;
	if (!walk->trampoline || offset >= XOL_AREA_SIZE)
		return;
	if (offset < XOL_SLOT_SIZE || !BPF_CORE_READ(state, xol_vaddr)) {
		struct return_instance *pending = walk->pending_return;

		walk->at.pc = BPF_CORE_READ(pending, orig_ret_vaddr) & CODE_ADDRESS_MASK;
		walk->at.sp = sp_after_return(pending);
	} else {
		walk->at.pc += BPF_CORE_READ(state, vaddr) - BPF_CORE_READ(state, xol_vaddr);
	}
}

static __always_inline bool leads_to_a_call(struct walk *walk, struct task_struct *task)
{
	const struct unwind_rule *rule = &walk->found.rule;
	uint64_t address = walk->at.lr;

	if (rule->return_slot)
		address = stack_word(walk, task,
				     walk->at.sp + (rule->offset + rule->return_slot) * WORD);
	return unwind_ends_in_call(code_before(task, address));
}

static __always_inline void choose_v8_rule(struct walk *walk, struct task_struct *task)
{
	if (walk->code_kind == CODE_GENERATED && walk->was_interrupted) {
		read_user(task, &walk->code, sizeof(walk->code.bytes), walk->at.pc - CODE_BEFORE);
		walk->found.bits = unwind_frameless_rule(&walk->code);
	}
	if (walk->found.rule.kind != UNWIND_SP || !leads_to_a_call(walk, task))
		walk->found.rule = FRAME_POINTER_RULE;
}

static __always_inline void choose_native_rule(struct walk *walk, struct task_struct *task)
{
	struct unwind_rule *rule = &walk->found.rule;

	if (rule->kind == UNWIND_UNKNOWN) {
		*rule = FRAME_POINTER_RULE;
		rule->is_inferred = true;
	}
	if (rule->is_inferred && !walk->sure_frames)
		walk->sure_frames = walk->stack.user_count + 1;
	if (walk->was_interrupted && rule->kind == UNWIND_SP && rule->offset == 2 &&
	    rule->fp_slot == -2 && stack_word(walk, task, walk->at.sp) != walk->at.fp &&
	    ends_in_breakpoint(code_before(task, walk->at.pc)))
		*rule = ENTRY_RULE;
}

static __always_inline void describe_v8_site(struct walk *walk, struct task_struct *task)
{
	struct v8_site *site = &walk->site;
	uint64_t address = walk->at.fp - sizeof(site->slots);

	site->pc = walk->at.pc;
	site->is_generated = walk->code_kind == CODE_GENERATED;
	site->function_register = walk->has_live_registers ? walk->at.v8_function : 0;
	site->offset_register = walk->has_live_registers ? walk->at.v8_bytecode_offset : 0;
	site->fp = walk->found.rule.kind == UNWIND_FP ? walk->at.fp : 0;
	/* What a prologue has yet to push is left over from another frame. */
#pragma unroll
	for (int i = 0; i < V8_FRAME_SLOTS; i++, address += WORD)
		site->slots[i] =
			site->fp && address >= walk->at.sp ? stack_word(walk, task, address) : 0;
}

/* The next frame of the record, with no JavaScript in it. NULL when the record is full. */
static __always_inline struct raw_frame *add_frame(struct walk *walk, uint64_t pc)
{
	uint64_t index = walk->stack.user_count;

	barrier_var(index);
	if (index >= MAX_USER_FRAMES)
		return NULL;
	walk->stack.user_count = index + 1;
	walk->stack.user[index] = (struct raw_frame){ .pc = pc };
	mix(walk, pc);
	return &walk->stack.user[index];
}

static __always_inline void mix_v8_frame(struct walk *walk, const struct v8_frame *frame)
{
	const uint64_t *words = (const uint64_t *)frame;

#pragma unroll
	for (size_t i = 0; i < sizeof(*frame) / WORD; i++)
		mix(walk, words[i]);
}

/* The CFA, or for a rule that keeps it in memory, where that is. */
GLOBAL_FUNCTION uint64_t unwind_rule_base(const struct walk *walk)
{
	const struct unwind_rule *rule;

	if (!walk)
		return 0;
	rule = &walk->found.rule;
	switch (rule->kind) {
	case UNWIND_FP:
	case UNWIND_REALIGNED:
		return walk->at.fp + rule->offset * WORD;
	case UNWIND_REGISTER:
		return walk->at.numbered[rule->extra % 16] + rule->offset * WORD;
	case UNWIND_PLT:
		/* From its eleventh byte, an entry has pushed its number. */
		return walk->at.sp + (walk->at.pc % 16 >= 11 ? 2 : 1) * WORD;
	default:
		/* On arm64 a frame record may lie anywhere in its frame, so it does not give sp. */
		if (HAS_LINK_REGISTER && !walk->has_exact_sp && rule->fp_slot)
			return walk->at.fp - rule->fp_slot * WORD;
		return walk->at.sp + rule->offset * WORD;
	}
}

static __always_inline bool leave_signal_frame(struct walk *walk, struct task_struct *task)
{
	uint64_t context = walk->at.sp;

	walk->at.fp = stack_word(walk, task, context + SIGNAL_FP);
	walk->at.lr = HAS_LINK_REGISTER ? stack_word(walk, task, context + SIGNAL_LR) : 0;
	walk->at.sp = stack_word(walk, task, context + SIGNAL_SP);
	walk->at.pc = stack_word(walk, task, context + SIGNAL_PC);
	walk->was_interrupted = walk->has_exact_sp = true;
	return walk->at.pc;
}

static __always_inline bool leave_frame(struct walk *walk, struct task_struct *task)
{
	const struct unwind_rule *rule = &walk->found.rule;
	uint64_t cfa = unwind_rule_base(walk), fp_address;

	if (rule->kind == UNWIND_SAVED_SP || rule->kind == UNWIND_REALIGNED)
		cfa = stack_word(walk, task, cfa) + rule->extra * WORD;
	/* Stacks grow down. Only a function that has not called can have used none. */
	if (cfa % WORD || cfa < walk->at.sp + (walk->was_interrupted ? 0 : WORD))
		return false;
	fp_address = rule->kind == UNWIND_REALIGNED ? walk->at.fp : cfa + rule->fp_slot * WORD;
	/* An epilogue's rule still names the slot that it has popped. */
	if (fp_address != cfa && fp_address >= walk->at.sp)
		walk->at.fp = stack_word(walk, task, fp_address);
	walk->at.pc = rule->return_slot ? stack_word(walk, task, cfa + rule->return_slot * WORD)
					: walk->at.lr;
	walk->at.pc &= CODE_ADDRESS_MASK;
	walk->at.sp = cfa;
	walk->at.lr = 0;
	walk->was_interrupted = false;
	walk->has_exact_sp =
		rule->kind != UNWIND_FP || (walk->code_kind == CODE_NATIVE && !rule->is_inferred);
	if (walk->at.pc == walk->trampoline && walk->trampoline)
		unwind_undo_uretprobe(walk);
	return walk->at.pc;
}

static __always_inline bool record_frame(struct walk *walk, struct task_struct *task,
					 const struct unwind_process *process)
{
	/* Readers take every pc but the first for a return address, and step back from it. */
	bool after_signal = walk->was_interrupted && walk->stack.user_count;
	struct raw_frame *frame = add_frame(walk, walk->at.pc + after_signal);

	if (!frame)
		return false;
	if (walk->code_kind == CODE_NATIVE)
		return true;
	describe_v8_site(walk, task);
	if (task)
		v8_read_task_frame(task, &process->v8, &walk->memo, &walk->site, &frame->v8);
	else
		v8_read_frame(&process->v8, &walk->memo, &walk->site, &frame->v8);
	mix_v8_frame(walk, &frame->v8);
	if (frame->v8.kind == V8_FRAME_FUNCTION && frame->v8.id.literal != V8_NO_LITERAL) {
		walk->script_frames = walk->stack.user_count;
		walk->receivers = walk->receivers << RECEIVER_BITS |
				  (uint16_t)(stack_word(walk, task, walk->at.fp + 2 * WORD) / WORD);
	}
	walk->has_js |= walk->code_kind == CODE_BUILTIN;
	return true;
}

/* Notes the loop over microtasks. Returns `code_kind`, with that as a builtin like any other. */
GLOBAL_FUNCTION int unwind_enter(struct walk *walk, uint32_t code_kind)
{
	if (!walk || code_kind != CODE_MICROTASK_LOOP)
		return code_kind;
	if (!walk->is_in_microtask)
		walk->stack.resumed_count = walk->script_frames;
	walk->is_in_microtask = true;
	return CODE_BUILTIN;
}

/* False when there is no further frame. */
static __always_inline bool unwind_step(struct walk *walk, struct task_struct *task,
					const struct unwind_process *process)
{
	/* A call that never returns can be the last instruction of its function. */
	walk->code_kind = unwind_enter(
		walk, unwind_locate(process, walk->at.pc - !walk->was_interrupted, &walk->found));
	if (walk->code_kind == CODE_NATIVE)
		choose_native_rule(walk, task);
	else
		choose_v8_rule(walk, task);
	if (!record_frame(walk, task, process))
		return false;
	walk->has_live_registers &=
		walk->code_kind != CODE_NATIVE && walk->found.rule.kind != UNWIND_FP;
	if (walk->found.rule.kind == UNWIND_OUTERMOST) {
		walk->is_whole = true;
		return false;
	}
	if (walk->found.rule.kind == UNWIND_SIGNAL)
		return leave_signal_frame(walk, task);
	return leave_frame(walk, task);
}
