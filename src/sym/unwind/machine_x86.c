/* What x86-64 instructions do to a frame. */
#include <string.h>

#include "sym/unwind/machine.h"
#include "sym/unwind/x86_decode.h"

#define RSP 4
#define RBP 5
#define R11 11

/* mov $15, %rax; syscall */
static const uint8_t sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };

static void push(struct frame_shape *shape, uint8_t reg)
{
	shape_grow(shape, 8);
	shape->just_saved_fp = reg == RBP;
	if (reg == RBP && !shape->fp_slot && shape->sp_depth != DEPTH_UNKNOWN)
		shape->fp_slot = -shape->sp_depth;
}

static void pop(struct frame_shape *shape, uint8_t reg)
{
	if (reg == RBP &&
	    (shape->sp_depth == -shape->fp_slot || shape->sp_depth == DEPTH_UNKNOWN)) {
		/* The prologue's push is being undone, so the depth is known again. */
		if (shape->fp_slot)
			shape->sp_depth = -shape->fp_slot;
		shape->fp_slot = shape->fp_depth = 0;
	}
	shape_grow(shape, -8);
}

static void set_sp_from(struct frame_shape *shape, uint8_t base, int64_t displacement)
{
	if (base != RSP)
		shape->sp_depth = base == RBP && shape->fp_depth ? shape->fp_depth : DEPTH_UNKNOWN;
	shape_grow(shape, -displacement);
}

static void move(struct frame_shape *shape, uint8_t to, uint8_t from, bool just_saved_fp)
{
	if (to == RSP) {
		set_sp_from(shape, from, 0);
	} else if (to == RBP && from == RSP && shape->sp_depth != DEPTH_UNKNOWN) {
		shape->fp_depth = shape->fp_slot ? shape->sp_depth : 0;
	} else if (to == RBP && from == RSP && just_saved_fp) {
		*shape = (struct frame_shape){ 2, 2, -2, -1 };
	} else if (to == RBP) {
		shape->fp_depth = 0;
	}
}

static void load(struct frame_shape *shape, uint8_t to)
{
	/* V8 reloads rbp to drop its frame before a tail call. */
	if (to == RSP || (to == RBP && shape->fp_depth))
		shape->sp_depth = DEPTH_UNKNOWN;
	if (to == RBP)
		shape->fp_depth = 0;
}

/* Opcodes 81 and 83, whose operation is in the place of a register. */
static void calculate(struct frame_shape *shape, const struct x86_instruction *in)
{
	enum {
		ADD = 0,
		SUBTRACT = 5,
		COMPARE = 7
	};

	if (!in->is_direct || in->rm != RSP || in->reg == COMPARE)
		return;
	if (in->reg == ADD || in->reg == SUBTRACT)
		shape_grow(shape, in->reg == ADD ? -(int64_t)in->immediate : in->immediate);
	else
		shape->sp_depth = DEPTH_UNKNOWN;
}

/* GCC's -fstack-clash-protection lowers rsp in a loop, until it equals r11. */
static void note_probe_end(struct frame_shape *shape, int64_t displacement)
{
	struct frame_shape end = *shape;

	shape_grow(&end, -displacement);
	shape->probed_depth = end.sp_depth;
}

static void change_frame(struct frame_shape *shape, const struct x86_instruction *in)
{
	bool just_saved_fp = shape->just_saved_fp;

	shape->just_saved_fp = false;
	shape->just_added = in->opcode == 0x01 || in->opcode == 0x03 || in->opcode == 0x8d;
	switch (in->opcode) {
	case 0x50 ... 0x57:
		return push(shape, in->rm);
	case 0x58 ... 0x5f:
		return pop(shape, in->rm);
	case 0x68: /* push an immediate */
	case 0x6a:
	case 0x9c: /* pushf */
		return shape_grow(shape, 8);
	case 0xff:
		return shape_grow(shape, (in->reg & 7) == 6 ? 8 : 0);
	case 0x8f:
	case 0x9d:
		return shape_grow(shape, -8);
	case 0xc9: /* leave */
		set_sp_from(shape, RBP, 0);
		return pop(shape, RBP);
	case 0x81:
	case 0x83:
		return calculate(shape, in);
	case 0x89:
		return in->is_direct ? move(shape, in->rm, in->reg, just_saved_fp) : (void)0;
	case 0x8b:
		return in->is_direct ? move(shape, in->reg, in->rm, just_saved_fp)
				     : load(shape, in->reg);
	case 0x8d: /* lea */
		if (in->reg == RSP)
			set_sp_from(shape, in->has_index ? UINT8_MAX : in->rm, in->displacement);
		else if (in->reg == R11 && in->rm == RSP && !in->has_index)
			note_probe_end(shape, in->displacement);
		return;
	case 0x39: /* cmp */
		if (in->is_direct && in->reg == R11 && in->rm == RSP)
			shape->sp_depth = shape->probed_depth ?: DEPTH_UNKNOWN;
		return;
	case 0x01: /* add, and, sub: from a register */
	case 0x21:
	case 0x29:
		return in->is_direct && in->rm == RSP ? load(shape, RSP) : (void)0;
	case 0x03: /* the same, to one */
	case 0x23:
	case 0x2b:
		return in->reg == RSP ? load(shape, RSP) : (void)0;
	case 0x31: /* xor: only a thread's entry may clear rbp without saving it */
		shape->is_outermost |=
			in->is_direct && in->reg == RBP && in->rm == RBP && !shape->fp_slot;
		return;
	default:
		return;
	}
}

static enum flow indirect_flow(const struct x86_instruction *in, bool just_added)
{
	enum {
		CALL = 2,
		JUMP = 4
	};

	if ((in->reg & 7) != JUMP)
		return (in->reg & 7) == CALL ? FLOW_CALL : FLOW_NEXT;
	return in->has_index || (in->is_direct && just_added) ? FLOW_SWITCH : FLOW_END;
}

static struct instruction flow_of(const struct x86_instruction *in, bool just_added)
{
	int64_t target = (int64_t)in->length + in->immediate;

	switch (in->opcode) {
	case 0x70 ... 0x7f:
	case X86_TWO_BYTE + 0x80 ... X86_TWO_BYTE + 0x8f:
		return (struct instruction){ in->length, FLOW_BRANCH, target };
	case 0xe8:
		return (struct instruction){ in->length, FLOW_CALL, target };
	case 0xe9:
	case 0xeb:
		return (struct instruction){ in->length, FLOW_JUMP, target };
	case 0xff:
		return (struct instruction){ in->length, indirect_flow(in, just_added) };
	case 0xc2:
	case 0xc3:
	case 0xf4:		  /* hlt */
	case X86_TWO_BYTE + 0x0b: /* ud2 */
	case X86_INVALID:
		return (struct instruction){ in->length, FLOW_END };
	case 0xcc:
		return (struct instruction){ in->length, FLOW_TRAP };
	case 0x90:
	case X86_TWO_BYTE + 0x1f:
		return (struct instruction){ in->length, FLOW_PADDING };
	case 0x8d:
		if (in->is_rip_relative)
			return (struct instruction){ in->length, FLOW_ADDRESS,
						     (int64_t)in->length + in->displacement };
		/* fall through */
	default:
		return (struct instruction){ in->length, FLOW_NEXT };
	}
}

static struct instruction follow(const uint8_t *code, struct frame_shape *shape)
{
	struct x86_instruction decoded = x86_decode(code);
	struct instruction instruction = flow_of(&decoded, shape->just_added);

	/* A handler returns to the trampoline, so the byte before it is the one looked up. */
	if (code[0] == 0x90 && memcmp(code + 1, sigreturn, sizeof(sigreturn)) == 0)
		return (struct instruction){ 1 + sizeof(sigreturn), FLOW_SIGRETURN };
	change_frame(shape, &decoded);
	/* The return address has been popped. */
	if (!shape->sp_depth)
		shape->sp_depth = DEPTH_UNKNOWN;
	return instruction;
}

const struct machine machine_x86 = {
	.sp_register = 7,
	.fp_register = 6,
	.at_entry = { .sp_depth = 1, .return_slot = -1 },
	.follow = follow,
};
