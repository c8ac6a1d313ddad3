#include "sym/exits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "sym/unwind/x86_decode.h"

#ifdef __aarch64__
#define THIS_MACHINE CODE_ARM64
#else
#define THIS_MACHINE CODE_X86_64
#endif

enum mark {
	STARTS_INSTRUCTION = 1,
	IS_JUMPED_TO = 2
};

enum flow {
	FLOW_ONWARD, /* calls too */
	FLOW_RETURN,
	FLOW_JUMP, /* conditional or not */
	FLOW_INDIRECT_JUMP,
};

struct instruction {
	uint8_t length;
	enum flow flow;
	int64_t distance; /* of a jump, from its own start */
};

static enum flow x86_flow(const uint8_t *code, const struct x86_instruction *decoded)
{
	uint16_t opcode = decoded->opcode;

	if (opcode == 0xc3 || opcode == 0xc2)
		return FLOW_RETURN;
	if (opcode >> 4 == 7 || (opcode >= 0xe0 && opcode <= 0xe3) || opcode == 0xe9 ||
	    opcode == 0xeb || (opcode & ~0xf) == X86_TWO_BYTE + 0x80)
		return FLOW_JUMP;
	if (opcode != 0xff || (decoded->reg & 6) != 4)
		return FLOW_ONWARD;
	/* A switch stays inside: it is marked notrack, or goes through a table. */
	return code[0] == 0x3e || (decoded->has_index && decoded->rm == UINT8_MAX)
		       ? FLOW_ONWARD
		       : FLOW_INDIRECT_JUMP;
}

static bool decode_x86(const uint8_t *code, size_t size, struct instruction *instruction)
{
	uint8_t padded[32] = {};
	struct x86_instruction decoded;

	memcpy(padded, code, MIN(size, sizeof(padded)));
	decoded = x86_decode(padded);
	*instruction = (struct instruction){ decoded.length, x86_flow(padded, &decoded),
					     (int64_t)decoded.length + decoded.immediate };
	return decoded.opcode != X86_INVALID && decoded.length <= size;
}

/* The signed field of `width` bits at bit `shift`, which counts instructions, in bytes. */
static int64_t arm64_distance(uint32_t word, unsigned shift, unsigned width)
{
	return (int64_t)((int32_t)(word << (32 - shift - width)) >> (32 - width)) * 4;
}

static bool decode_arm64(const uint8_t *code, size_t size, struct instruction *instruction)
{
	uint32_t word;

	if (size < sizeof(word))
		return false;
	memcpy(&word, code, sizeof(word));
	*instruction = (struct instruction){ sizeof(word), FLOW_JUMP };
	if ((word & 0xfc000000) == 0x14000000) /* b */
		instruction->distance = arm64_distance(word, 0, 26);
	else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		instruction->distance = arm64_distance(word, 5, 19); /* b.cond, cbz */
	else if ((word & 0x7e000000) == 0x36000000)		     /* tbz */
		instruction->distance = arm64_distance(word, 5, 14);
	else if ((word & 0xfffffc1f) == 0xd65f0000)
		instruction->flow = FLOW_RETURN;
	else if ((word & 0xfe200000) == 0xd6000000) /* br, and retaa, which cannot be probed */
		instruction->flow = FLOW_INDIRECT_JUMP;
	else
		instruction->flow = FLOW_ONWARD;
	return true;
}

/* Position-independent code jumps through a table by adding an entry to a base, just before. */
static bool adds_registers(const struct function_code *code, size_t at, size_t length)
{
	const uint8_t *bytes = code->bytes + at;

	if (code->machine == CODE_ARM64)
		return bytes[3] == 0x8b;
	return length == 3 && (bytes[0] & 0xf8) == 0x48 && bytes[1] == 0x01 && bytes[2] >= 0xc0;
}

static void note_jump(const struct function_code *code, uint64_t target, uint8_t *marks,
		      struct exits *exits)
{
	/* A jump to its own start is a call to itself. */
	if (target && target < code->size)
		marks[target] |= IS_JUMPED_TO;
	else if (!target || !code->is_own_part ||
		 !code->is_own_part(code->address + target, code->context))
		exits->has_tail_call = true;
}

static int sweep(const struct function_code *code, uint8_t *marks, struct exits *exits)
{
	struct instruction instruction;
	bool follows_add = false;

	for (size_t at = 0; at < code->size; at += instruction.length) {
		if (!(code->machine == CODE_ARM64 ? decode_arm64 : decode_x86)(
			    code->bytes + at, code->size - at, &instruction))
			return -ENOEXEC;
		marks[at] |= STARTS_INSTRUCTION;
		if (instruction.flow == FLOW_RETURN) {
			if (exits->count == MAX_EXITS)
				return -E2BIG;
			exits->addresses[exits->count++] = code->address + at;
		} else if (instruction.flow == FLOW_JUMP) {
			note_jump(code, at + instruction.distance, marks, exits);
		} else if (instruction.flow == FLOW_INDIRECT_JUMP && !follows_add) {
			exits->has_tail_call = true;
		}
		follows_add = adds_registers(code, at, instruction.length);
	}
	return 0;
}

int exits_find_in_code(const struct function_code *code, struct exits *exits)
{
	uint8_t *marks;
	int result;

	*exits = (struct exits){};
	if (!code->size)
		return -ENOEXEC;
	marks = calloc(code->size, 1);
	if (!marks)
		return -ENOMEM;
	result = sweep(code, marks, exits);
	if (!result && memchr(marks, IS_JUMPED_TO, code->size))
		result = -ENOEXEC;
	free(marks);
	return result;
}

struct owner {
	struct binary *binary;
	const char *name;
};

static bool has_same_name(uint64_t address, const void *context)
{
	const struct owner *owner = context;
	const char *name = binary_function_at(owner->binary, address);

	return name && owner->name && !strcmp(name, owner->name);
}

int exits_find(struct binary *binary, const struct symbol *function, struct exits *exits)
{
	struct owner owner = { binary, binary_function_at(binary, function->address) };
	struct function_code code = { THIS_MACHINE,	 NULL,		function->size,
				      function->address, has_same_name, &owner };
	uint8_t *bytes;
	int result;

	/* V8's builtins are not a compiler's: they hold data, and return in ways of their own. */
	if (text_starts_with(function->name, "Builtins_"))
		return -ENOEXEC;
	if (function->size > MAX_DECODED_FUNCTION_SIZE)
		return -E2BIG;
	bytes = malloc(function->size + 1);
	if (!bytes)
		return -ENOMEM;
	code.bytes = bytes;
	result = binary_read(binary, function->address, bytes, function->size);
	if (!result)
		result = exits_find_in_code(&code, exits);
	free(bytes);
	return result;
}

bool symbol_is_called(const char *name)
{
	return !strstr(name, ".cold");
}
