/* What arm64 instructions do to a frame. */
#include <string.h>

#include "sym/unwind/machine.h"

#define FP 29
#define LR 30
#define SP 31

#define NOP 0xd503201f
#define CLEAR_FP 0xd280001d	    /* mov x29, #0 */
#define SIGRETURN_NUMBER 0xd2801168 /* mov x8, #139 */
#define SYSTEM_CALL 0xd4000001

static uint32_t field(uint32_t word, int lowest, int width)
{
	return word >> lowest & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, int lowest, int width)
{
	int64_t sign = 1L << (width - 1);

	return (field(word, lowest, width) ^ sign) - sign;
}

/* `reg` is stored at, or loaded from, `offset` bytes above sp. */
static void transfer(struct frame_shape *shape, bool is_load, uint32_t reg, int64_t offset)
{
	int16_t *slot = reg == FP ? &shape->fp_slot : reg == LR ? &shape->return_slot : NULL;

	if (!slot)
		return;
	if (is_load) {
		*slot = 0;
		shape->fp_depth = reg == FP ? 0 : shape->fp_depth;
	} else if (!*slot && offset >= 0 && offset / 8 < shape->sp_depth) {
		*slot = offset / 8 - shape->sp_depth;
	}
}

/* ldp, stp, ldr and str on sp. `mode` is 1 to move sp afterwards, 3 to move it first. */
static void access_stack(struct frame_shape *shape, uint32_t word, uint32_t mode, int64_t offset,
			 bool is_pair)
{
	bool is_load = field(word, 22, 1), is_vector = field(word, 26, 1);
	int64_t from_sp = mode == 1 || mode == 3 ? 0 : offset;

	if (mode == 3)
		shape_grow(shape, -offset);
	if (!is_vector)
		transfer(shape, is_load, field(word, 0, 5), from_sp);
	if (!is_vector && is_pair)
		transfer(shape, is_load, field(word, 10, 5), from_sp + 8);
	if (mode == 1)
		shape_grow(shape, -offset);
}

static void add_immediate(struct frame_shape *shape, uint32_t word)
{
	int64_t amount = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
	uint32_t to = field(word, 0, 5), from = field(word, 5, 5);

	if (field(word, 30, 1))
		amount = -amount;
	if (to == SP) {
		if (from != SP)
			shape->sp_depth =
				from == FP && shape->fp_depth ? shape->fp_depth : DEPTH_UNKNOWN;
		shape_grow(shape, -amount);
	} else if (to == FP) {
		bool is_record = from == SP && shape->fp_slot;

		shape->fp_depth = is_record ? -shape->fp_slot : 0;
	}
}

static void change_frame(struct frame_shape *shape, uint32_t word)
{
	bool on_sp = field(word, 5, 5) == SP;

	if (on_sp && (word & 0x3a000000) == 0x28000000) {
		int size = field(word, 26, 1) ? 4 << field(word, 30, 2) : 4 << field(word, 31, 1);

		access_stack(shape, word, field(word, 23, 2), signed_field(word, 15, 7) * size,
			     true);
	} else if (on_sp && (word & 0xfba00400) == 0xf8000400) {
		access_stack(shape, word, field(word, 10, 2), signed_field(word, 12, 9), false);
	} else if (on_sp && (word & 0xff800000) == 0xf9000000) {
		access_stack(shape, word, 2, field(word, 10, 12) * 8L, false);
	} else if ((word & 0xbf800000) == 0x91000000) {
		add_immediate(shape, word);
	} else if ((word & 0xbfe0001f) == 0x8b20001f || (word & 0xff80001f) == 0x9200001f) {
		shape->sp_depth = DEPTH_UNKNOWN; /* sp plus, less or and something */
	} else if (word == CLEAR_FP) {
		shape->is_outermost |= !shape->fp_slot;
	}
}

static struct instruction flow_of(uint32_t word, bool just_added)
{
	if ((word & 0x7c000000) == 0x14000000)
		return (struct instruction){ 4, word >> 31 ? FLOW_CALL : FLOW_JUMP,
					     signed_field(word, 0, 26) * 4 };
	if ((word & 0xff000010) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		return (struct instruction){ 4, FLOW_BRANCH, signed_field(word, 5, 19) * 4 };
	if ((word & 0x7e000000) == 0x36000000)
		return (struct instruction){ 4, FLOW_BRANCH, signed_field(word, 5, 14) * 4 };
	if ((word & 0xfffffc1f) == 0xd63f0000)
		return (struct instruction){ 4, FLOW_CALL };
	if ((word & 0xfffffc1f) == 0xd61f0000)
		return (struct instruction){ 4, just_added ? FLOW_SWITCH : FLOW_END };
	if ((word & 0xfffff000) == 0xd65f0000)
		return (struct instruction){ 4, FLOW_END };
	/* brk, udf, and the bytes with which V8 pads its builtins. */
	if ((word & 0xffe0001f) == 0xd4200000 || word >> 16 == 0 || word == 0xcccccccc)
		return (struct instruction){ 4, FLOW_TRAP };
	return (struct instruction){ 4, word == NOP ? FLOW_PADDING : FLOW_NEXT };
}

static struct instruction follow(const uint8_t *code, struct frame_shape *shape)
{
	struct instruction instruction;
	uint32_t words[3];

	memcpy(words, code, sizeof(words));
	if (words[0] == NOP && words[1] == SIGRETURN_NUMBER && words[2] == SYSTEM_CALL)
		return (struct instruction){ sizeof(words), FLOW_SIGRETURN };
	instruction = flow_of(words[0], shape->just_added);
	change_frame(shape, words[0]);
	shape->just_added = words[0] >> 24 == 0x8b;
	return instruction;
}

const struct machine machine_arm64 = {
	.sp_register = 31,
	.fp_register = FP,
	.follow = follow,
};
