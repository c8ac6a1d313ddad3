#include "sym/instruction.h"

#include <string.h>

#include "base/macros.h"
#include "sym/unwind/x86_decode.h"

#define X86_NOTRACK 0x3e

static enum flow x86_flow(const uint8_t *code, const struct x86_instruction *decoded)
{
	uint16_t opcode = decoded->opcode;
	uint8_t operation = decoded->reg & 7;

	if (opcode == 0xc3 || opcode == 0xc2)
		return FLOW_RETURN;
	if (opcode == 0xe9 || opcode == 0xeb)
		return FLOW_JUMP;
	if (opcode >> 4 == 7 || (opcode >= 0xe0 && opcode <= 0xe3) ||
	    (opcode & ~0xf) == X86_TWO_BYTE + 0x80)
		return FLOW_BRANCH;
	if (opcode == 0xe8 || (opcode == 0xff && (operation == 2 || operation == 3)))
		return FLOW_CALL;
	if (opcode != 0xff || (operation != 4 && operation != 5))
		return FLOW_ONWARD;
	if (code[0] == X86_NOTRACK || (decoded->has_index && decoded->rm == UINT8_MAX))
		return FLOW_SWITCH;
	return decoded->is_rip_relative ? FLOW_POINTER_JUMP : FLOW_COMPUTED_JUMP;
}

/*
 * The kernel refuses the lock and most segment prefixes, and instructions that trap. It accepts
 * vector instructions, but looks at their last opcode byte alone: it takes vzeroupper, vpbroadcastb
 * and others for jumps, and so leaves them out.
 */
static bool x86_is_probeable(const uint8_t *code, const struct x86_instruction *decoded,
			     enum flow flow)
{
	static const uint8_t refused[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0, 0xcc,
					   0xcd, 0xf1, 0xf4, 0xc4, 0xc5, 0x62 };
	static const uint8_t harmless_prefixes[] = { 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3 };
	size_t at = 0;

	while (at < decoded->length &&
	       memchr(harmless_prefixes, code[at], sizeof(harmless_prefixes)))
		at++;
	/* Processors disagree on what an operand-size prefix does to a jump. */
	if (flow != FLOW_ONWARD && memchr(code, 0x66, at))
		return false;
	return !memchr(refused, code[at], sizeof(refused));
}

bool instruction_decode_x86(const uint8_t *code, size_t size, struct instruction *instruction)
{
	uint8_t padded[32] = {};
	struct x86_instruction decoded;
	enum flow flow;

	memcpy(padded, code, MIN(size, sizeof(padded)));
	decoded = x86_decode(padded);
	flow = x86_flow(padded, &decoded);
	*instruction = (struct instruction){
		.length = decoded.length,
		.flow = flow,
		.distance = (int64_t)decoded.length +
			    (decoded.is_rip_relative ? decoded.displacement : decoded.immediate),
		.refers_to_memory = decoded.is_rip_relative,
		.is_probeable = x86_is_probeable(padded, &decoded, flow),
		.is_landing_mark = !memcmp(padded, "\xf3\x0f\x1e\xfa", 4),
		.is_push = decoded.opcode >> 3 == 0x50 >> 3,
		.adds_registers = decoded.opcode == 0x01 && decoded.is_wide && decoded.is_direct,
	};
	/* Opcode 8F is pop, or else begins one of AMD's XOP instructions, of another length. */
	return decoded.opcode != X86_INVALID && decoded.length <= size &&
	       !(decoded.opcode == 0x8f && decoded.reg & 7);
}

/* The signed field of `width` bits at bit `shift`, which counts instructions, in bytes. */
static int64_t arm64_distance(uint32_t word, unsigned shift, unsigned width)
{
	return (int64_t)((int32_t)(word << (32 - shift - width)) >> (32 - width)) * 4;
}

bool instruction_decode_arm64(const uint8_t *code, size_t size, struct instruction *instruction)
{
	uint32_t word;

	if (size < sizeof(word))
		return false;
	memcpy(&word, code, sizeof(word));
	*instruction = (struct instruction){
		.length = sizeof(word),
		.distance = arm64_distance(word, 5, 19),
		.refers_to_memory = (word & 0x3b000000) == 0x18000000, /* ldr of a literal */
		.is_probeable = true,
		.is_landing_mark = (word & 0xffffff3f) == 0xd503241f,
		.adds_registers = word >> 24 == 0x8b,
	};
	if ((word & 0xfc000000) == 0x14000000) { /* b */
		instruction->flow = FLOW_JUMP;
		instruction->distance = arm64_distance(word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
		instruction->flow = FLOW_BRANCH;	/* b.cond, cbz */
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
		instruction->flow = FLOW_BRANCH;
		instruction->distance = arm64_distance(word, 5, 14);
	} else if ((word & 0xfc000000) == 0x94000000 || (word & 0xfe200000) == 0xd6200000) {
		instruction->flow = FLOW_CALL;
	} else if ((word & 0xfffffc1f) == 0xd65f0000) {
		instruction->flow = FLOW_RETURN;
	} else if ((word & 0xfe200000) ==
		   0xd6000000) { /* br; or retaa and braa, which authenticate */
		instruction->flow = FLOW_COMPUTED_JUMP;
		instruction->is_probeable = (word & 0xfffffc1f) == 0xd61f0000;
	}
	return true;
}
