/* What the stack walk must know of arm64. See unwind_x86.bpf.h for what each part is. */
#pragma once

#include "lib/unwind_table.bpf.h"

#define HAS_LINK_REGISTER true
/* Pointer authentication signs a return address in the bits above these. */
#define CODE_ADDRESS_MASK ((1ULL << 48) - 1)
#define XOL_SLOT_SIZE 4
/* A siginfo_t, then a ucontext_t. */
#define SIGNAL_FP 544
#define SIGNAL_LR 552
#define SIGNAL_SP 560
#define SIGNAL_PC 568

#define ENTRY_RULE ((struct unwind_rule){ .kind = UNWIND_SP })

struct registers {
	uint64_t pc, sp, fp, lr;
	uint64_t v8_root, v8_function, v8_bytecode_offset;
	uint64_t numbered[16];
};

static __always_inline void copy_registers(struct registers *to, const struct pt_regs *from)
{
	to->pc = from->pc;
	to->sp = from->sp;
	to->fp = from->regs[29];
	to->lr = from->regs[30];
	to->v8_root = from->regs[26];
	to->v8_function = from->regs[1];
	to->v8_bytecode_offset = from->regs[20];
#pragma unroll
	for (int i = 0; i < 16; i++)
		to->numbered[i] = from->regs[i];
}

#define CODE_BEFORE 32
#define CODE_AFTER 64

struct code_window {
	union {
		uint8_t bytes[CODE_BEFORE + CODE_AFTER];
		uint32_t instructions[(CODE_BEFORE + CODE_AFTER) / 4];
	};
};

#define PUSH_FP_LR 0xa9bf7bfd
#define POP_FP_LR 0xa8c17bfd
#define RETURN 0xd65f03c0

GLOBAL_FUNCTION uint64_t unwind_frameless_rule(const struct code_window *code)
{
	union packed_rule entry = { ENTRY_RULE };
	const int pc = CODE_BEFORE / 4;

	if (!code)
		return 0;
	if (code->instructions[pc - 1] == PUSH_FP_LR) {
		entry.rule.offset = 2;
		return entry.bits;
	}
#pragma unroll
	for (int at = pc; at < pc + CODE_AFTER / 4; at++)
		if (code->instructions[at] == PUSH_FP_LR)
			return entry.bits;
#pragma unroll
	for (int at = pc - 1; at >= 0; at--) {
		if (code->instructions[at] == RETURN)
			return 0;
		if (code->instructions[at] == POP_FP_LR)
			return entry.bits;
	}
	return 0;
}

/* bl or blr. */
GLOBAL_FUNCTION int unwind_ends_in_call(uint64_t code)
{
	uint32_t last = code >> 32;

	return last >> 26 == 0x25 || (last & 0xfffffc1f) == 0xd63f0000;
}

/* brk leaves the pc where it is. */
static __always_inline bool ends_in_breakpoint(uint64_t code)
{
	return false;
}
