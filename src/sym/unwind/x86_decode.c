#include "sym/unwind/x86_decode.h"

#include <string.h>

#define MAX_PREFIXES 12

/*
 * What follows each opcode:  . nothing   m ModRM   b, w, z an immediate of 1, 2, or 2 or 4 bytes
 * B, Z ModRM and then b or z   v z, or 8 bytes with REX.W   o an address   e enter's 3 bytes
 * t ModRM, and an immediate for test   p it is a prefix   r REX   V VEX or EVEX   x invalid
 */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzx."
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzpxmmmmbzpx"
				     "mmmmbzpxmmmmbzpx"
				     "rrrrrrrrrrrrrrrr"
				     "................"
				     "xxVmppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZxBmmmmmmmmmmmm"
				     "..........x....."
				     "oooo....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.VVBZe.w..bx."
				     "mmmmxxx.mmmmmmmm"
				     "bbbbbbbbzzxb...."
				     "p.pp..tt......mm";

static const char two_byte_forms[] = "mmmmx.....x.xm.B"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmxxxxmmmmmmmm"
				     "......x.mxBxxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmxxmmmm"
				     "zzzzzzzzzzzzzzzz"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmmm...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

static int32_t read_signed(const uint8_t **code, int size)
{
	int32_t value = 0;

	if (size == 1)
		value = (int8_t) * *code; /* NOLINT(bugprone-signed-char-misuse,cert-str34-c) */
	else if (size >= 4)
		memcpy(&value, *code, sizeof(value));
	*code += size;
	return value;
}

static void read_modrm(const uint8_t **code, uint8_t rex, struct x86_instruction *out)
{
	uint8_t modrm = *(*code)++, mode = modrm >> 6, base = modrm & 7;
	int displacement_size = mode == 1 ? 1 : mode == 2 ? 4 : 0;

	out->is_direct = mode == 3;
	out->is_rip_relative = mode == 0 && base == 5;
	if (!out->is_direct && base == 4) {
		uint8_t sib = *(*code)++;

		out->has_index = (sib >> 3 & 7) != 4 || rex & 2;
		base = sib & 7;
	}
	out->reg = (modrm >> 3 & 7) | (rex & 4) << 1;
	out->rm = base | (rex & 1) << 3;
	if (mode == 0 && base == 5) {
		displacement_size = 4;
		out->rm = UINT8_MAX;
	}
	out->displacement = read_signed(code, displacement_size);
}

/* Returns the form of the opcode, which it passes. */
static char read_vector_opcode(const uint8_t **code, uint8_t prefix)
{
	uint8_t map = prefix == 0xc5 ? 1 : **code & 7, opcode;

	*code += prefix == 0xc5 ? 1 : prefix == 0xc4 ? 2 : 3;
	opcode = *(*code)++;
	if (map == 1 && opcode == 0x77)
		return '.';
	return map == 3 || (map == 1 && two_byte_forms[opcode] == 'B') ? 'B' : 'm';
}

static char read_opcode(const uint8_t **code, struct x86_instruction *out)
{
	uint8_t first = *(*code)++, second;

	out->opcode = first;
	if (one_byte_forms[first] == 'V') {
		out->opcode = X86_OTHER;
		return read_vector_opcode(code, first);
	}
	if (first != 0x0f)
		return one_byte_forms[first];
	second = *(*code)++;
	out->opcode = X86_TWO_BYTE + second;
	if (second == 0x38 || second == 0x3a) {
		out->opcode = X86_OTHER;
		++*code;
	}
	return two_byte_forms[second];
}

static int immediate_size(char form, const struct x86_instruction *instruction, bool is_narrow)
{
	int z = is_narrow && !instruction->is_wide ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
		return z;
	case 'v':
		return instruction->is_wide ? 8 : z;
	case 'o':
		return 8;
	case 't':
		return (instruction->reg & 7) > 1 ? 0 : instruction->opcode == 0xf6 ? 1 : z;
	default:
		return 0;
	}
}

struct x86_instruction x86_decode(const uint8_t *code)
{
	struct x86_instruction out = { 0 };
	const uint8_t *at = code;
	bool is_narrow = false;
	uint8_t rex = 0;
	char form;

	while (one_byte_forms[*at] == 'p' && at < code + MAX_PREFIXES)
		is_narrow |= *at++ == 0x66;
	if (one_byte_forms[*at] == 'r')
		rex = *at++;
	out.is_wide = rex & 8;
	form = read_opcode(&at, &out);
	if (form == 'x' || form == 'p' || form == 'r')
		return (struct x86_instruction){ .length = 1, .opcode = X86_INVALID };
	/* For an opcode that holds its register. */
	out.rm = (out.opcode & 7) | (rex & 1) << 3;
	if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
		read_modrm(&at, rex, &out);
	out.immediate = read_signed(&at, immediate_size(form, &out, is_narrow));
	out.length = at - code;
	return out;
}
