/* What building an unwind table must know of a processor. */
#pragma once

#include <stddef.h>

#include "unwind.h"

/* A function's frame at one instruction, as far as its code shows it. Distances count words. */
struct frame_shape {
	int16_t sp_depth; /* below the CFA; DEPTH_UNKNOWN */
	int16_t fp_depth; /* likewise, while it is a frame pointer; else 0 */
	int16_t fp_slot, return_slot;
	bool is_outermost;
	bool just_saved_fp, just_added; /* what the last instruction did */
	int16_t probed_depth; /* where a loop that touches each page of a large frame will end */
};

#define DEPTH_UNKNOWN (-1)

enum flow {
	FLOW_NEXT,
	FLOW_PADDING,
	FLOW_CALL,
	FLOW_BRANCH, /* conditional */
	FLOW_JUMP,
	FLOW_SWITCH,  /* through a table, within the function */
	FLOW_END,     /* a return, or a jump to another function */
	FLOW_TRAP,    /* which also fills the space between functions */
	FLOW_ADDRESS, /* takes the address of `target` */
	FLOW_SIGRETURN,
};

struct instruction {
	uint8_t length; /* at least 1 */
	enum flow flow;
	int64_t target; /* from its own start; 0 where there is none */
};

/* follow() may read this much, whatever the instruction. */
#define INSTRUCTION_LOOKAHEAD 32

struct machine {
	uint8_t sp_register, fp_register; /* DWARF's numbers */
	struct frame_shape at_entry;
	/* Decodes one instruction, and changes `shape` as that does. */
	struct instruction (*follow)(const uint8_t *code, struct frame_shape *shape);
};

extern const struct machine machine_x86, machine_arm64;

#ifdef __aarch64__
#define THIS_MACHINE (&machine_arm64)
#else
#define THIS_MACHINE (&machine_x86)
#endif

static inline void shape_grow(struct frame_shape *shape, int64_t bytes)
{
	int64_t depth = shape->sp_depth + bytes / 8;
	bool is_known = shape->sp_depth != DEPTH_UNKNOWN && bytes % 8 == 0 && depth <= INT16_MAX;

	shape->sp_depth = is_known && depth >= 0 ? depth : DEPTH_UNKNOWN;
}
