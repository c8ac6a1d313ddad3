/* What the stack walk must know of x86-64. */
#pragma once

#include "lib/unwind_table.bpf.h"

#define HAS_LINK_REGISTER false
#define CODE_ADDRESS_MASK UINT64_MAX
#define XOL_SLOT_SIZE 128
/* From the stack pointer of a signal's trampoline: a ucontext_t. */
#define SIGNAL_FP 120
#define SIGNAL_LR 0
#define SIGNAL_SP 160
#define SIGNAL_PC 168

#define ENTRY_RULE ((struct unwind_rule){ .kind = UNWIND_SP, .offset = 1, .return_slot = -1 })

struct registers {
	uint64_t pc, sp, fp, lr;
	uint64_t v8_root, v8_function, v8_bytecode_offset;
	uint64_t numbered[16]; /* as DWARF has them, at the innermost frame */
};

static __always_inline void copy_registers(struct registers *to, const struct pt_regs *from)
{
	to->pc = from->ip;
	to->sp = from->sp;
	to->fp = from->bp;
	to->numbered[0] = from->ax;
	to->numbered[1] = from->dx;
	to->numbered[2] = from->cx;
	to->numbered[3] = from->bx;
	to->numbered[4] = from->si;
	to->numbered[5] = to->v8_function = from->di;
	to->numbered[8] = from->r8;
	to->numbered[9] = to->v8_bytecode_offset = from->r9;
	to->numbered[10] = from->r10;
	to->numbered[11] = from->r11;
	to->numbered[12] = from->r12;
	to->numbered[13] = to->v8_root = from->r13;
	to->numbered[14] = from->r14;
	to->numbered[15] = from->r15;
}

#define CODE_BEFORE 14 /* an epilogue: mov, pop, cmp and jg come before its ret */
#define CODE_AFTER 64

/* The instructions around a pc. */
struct code_window {
	uint8_t bytes[CODE_BEFORE + CODE_AFTER + 4];
	uint16_t stack_words; /* what they show: from the CFA down to sp, or 0 */
};

#define PUSH_RBP_MOV_RBP_RSP 0xe5894855
#define MOV_RSP_RBP_POP_RBP 0x5de58b48

static long match_at(uint32_t index, struct code_window **context)
{
	struct code_window *code = *context;
	uint64_t at = index;
	uint32_t bytes;

	barrier_var(at);
	if (at >= CODE_BEFORE + CODE_AFTER)
		return 1;
	bytes = *(const uint32_t *)&code->bytes[at];
	if (bytes == MOV_RSP_RBP_POP_RBP && at + 4 <= CODE_BEFORE)
		code->stack_words = 1;
	else if (bytes == PUSH_RBP_MOV_RBP_RSP && at + 1 >= CODE_BEFORE)
		code->stack_words = at < CODE_BEFORE ? 2 : 1;
	else
		return 0;
	return 1;
}

/*
 * Generated code has a frame except in its prologue and epilogue. Returns the packed_rule for
 * those, else 0.
 */
GLOBAL_FUNCTION uint64_t unwind_frameless_rule(struct code_window *code)
{
	union packed_rule entry = { ENTRY_RULE };

	if (!code)
		return 0;
	code->stack_words = 0;
	bpf_loop(CODE_BEFORE + CODE_AFTER, match_at, &code, 0);
	entry.rule.offset = code->stack_words;
	return code->stack_words ? entry.bits : 0;
}

/* Whether eight bytes of code end in a call, direct or through a register or memory. */
GLOBAL_FUNCTION int unwind_ends_in_call(uint64_t code)
{
	if ((uint8_t)(code >> 24) == 0xe8)
		return true;
#pragma unroll
	for (int length = 2; length <= 7; length++)
		if ((code >> 8 * (8 - length) & 0x38ff) == 0x10ff)
			return true;
	return false;
}

/* A uprobe's int3 leaves the pc after it, where a one-byte push would, until the kernel steps back.
 */
static __always_inline bool ends_in_breakpoint(uint64_t code)
{
	return code >> 56 == 0xcc;
}
