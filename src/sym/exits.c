#include "sym/exits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "sym/instruction.h"

#ifdef __aarch64__
#define THIS_MACHINE CODE_ARM64
#else
#define THIS_MACHINE CODE_X86_64
#endif

/* How far into a function its entry probe may be. */
#define ENTRY_WINDOW 256
#define MAX_STUB_SIZE 12

/* What is known of each byte of a function. */
enum mark {
	STARTS_INSTRUCTION = 1 << 0,
	IS_JUMPED_TO = 1 << 1,
	IS_REFERRED_TO = 1 << 2, /* as an operand in memory */
	IS_REACHED = 1 << 3,	 /* by a direct jump, or from the instruction before it */
};

struct sweep {
	const struct function_code *code;
	uint8_t *marks;
	size_t entry; /* the offset of the entry probe */
	/* A switch, an exception's handler or a part elsewhere may enter it at any instruction. */
	bool has_hidden_paths;
};

static bool decode(const struct function_code *code, size_t at, struct instruction *instruction)
{
	return at < code->size &&
	       (code->machine == CODE_ARM64 ? instruction_decode_arm64 : instruction_decode_x86)(
		       code->bytes + at, code->size - at, instruction);
}

int entry_find_in_code(const struct function_code *code, uint64_t *address)
{
	struct instruction instruction, next;

	for (size_t at = 0; at < ENTRY_WINDOW && decode(code, at, &instruction);
	     at += instruction.length) {
		/* The kernel must step over an endbr64, but emulates a push at a quarter of the
		 * cost. */
		if (instruction.is_landing_mark && decode(code, at + instruction.length, &next) &&
		    next.is_push)
			continue;
		*address = code->address + at;
		if (instruction.is_probeable)
			return 0;
		if (instruction.flow != FLOW_ONWARD || instruction.is_push)
			break;
	}
	return -ENOEXEC;
}

static bool is_direct_jump(const struct instruction *instruction)
{
	return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

static bool falls_through(const struct instruction *instruction)
{
	return instruction->flow == FLOW_ONWARD || instruction->flow == FLOW_CALL ||
	       instruction->flow == FLOW_BRANCH;
}

static int mark_instructions(struct sweep *sweep)
{
	const struct function_code *code = sweep->code;
	struct instruction instruction;

	for (size_t at = 0; at < code->size; at += instruction.length) {
		uint64_t target;

		if (!decode(code, at, &instruction))
			return -ENOEXEC;
		target = at + instruction.distance;
		sweep->marks[at] |= STARTS_INSTRUCTION;
		if (instruction.refers_to_memory && target < code->size)
			sweep->marks[target] |= IS_REFERRED_TO;
		if (is_direct_jump(&instruction) && target < code->size)
			sweep->marks[target] |= IS_JUMPED_TO;
		else if (instruction.flow != FLOW_ONWARD && instruction.flow != FLOW_RETURN)
			sweep->has_hidden_paths = true;
	}
	return 0;
}

/* False where control stays in the function. */
static bool describe_exit(const struct sweep *sweep, size_t at,
			  const struct instruction *instruction, bool follows_add,
			  struct exit *exit)
{
	uint64_t target = at + instruction->distance;

	*exit = (struct exit){ EXIT_RETURN, sweep->code->address + at,
			       sweep->code->address + target };
	if (is_direct_jump(instruction) && target <= sweep->entry)
		exit->kind = EXIT_RESTART;
	else if (is_direct_jump(instruction) && target >= sweep->code->size)
		exit->kind = EXIT_JUMP;
	else if (instruction->flow == FLOW_POINTER_JUMP)
		exit->kind = EXIT_POINTER_JUMP;
	/* A switch in position-independent code adds its table's entry to a base, and jumps there.
	 */
	else if (instruction->flow == FLOW_COMPUTED_JUMP && !follows_add)
		exit->kind = EXIT_COMPUTED_JUMP;
	else if (instruction->flow != FLOW_RETURN)
		return false;
	if (!instruction->is_probeable)
		exit->kind = EXIT_UNPROBEABLE;
	return true;
}

static int list_exits(struct sweep *sweep, struct exits *exits)
{
	struct instruction instruction;
	bool is_reached = true, follows_add = false;

	for (size_t at = 0; decode(sweep->code, at, &instruction); at += instruction.length) {
		struct exit exit;

		is_reached |= (sweep->marks[at] & IS_JUMPED_TO) != 0;
		sweep->marks[at] |= is_reached ? IS_REACHED : 0;
		if ((is_reached || sweep->has_hidden_paths) &&
		    describe_exit(sweep, at, &instruction, follows_add, &exit)) {
			if (exits->count == MAX_EXITS)
				return -E2BIG;
			exits->all[exits->count++] = exit;
		}
		is_reached &= falls_through(&instruction);
		follows_add = instruction.adds_registers;
	}
	return 0;
}

/* Hand-written functions may hold tables, which can read as instructions by chance. */
static bool may_hold_data(const struct sweep *sweep)
{
	for (size_t at = 0; at < sweep->code->size; at++) {
		uint8_t mark = sweep->marks[at];

		if ((mark & IS_JUMPED_TO && !(mark & STARTS_INSTRUCTION)) ||
		    (mark & IS_REFERRED_TO && !(mark & IS_REACHED)))
			return true;
	}
	return false;
}

int exits_find_in_code(const struct function_code *code, struct exits *exits)
{
	struct sweep sweep = { code };
	uint64_t entry;
	int result;

	exits->count = 0;
	if (!code->size)
		return -ENOEXEC;
	sweep.marks = calloc(code->size, 1);
	if (!sweep.marks)
		return -ENOMEM;
	if (!entry_find_in_code(code, &entry))
		sweep.entry = entry - code->address;
	result = mark_instructions(&sweep) ?: list_exits(&sweep, exits);
	if (!result && may_hold_data(&sweep))
		result = -ENOEXEC;
	if (result)
		exits->count = 0;
	free(sweep.marks);
	return result;
}

/*
 * V8 may copy its block of builtins, all of which it names so, to beside an isolate's own code. The
 * kernel does not know a breakpoint in that copy, and kills the process with SIGTRAP.
 */
static bool is_copied_by_v8(const struct symbol *function)
{
	return text_starts_with(function->name, "Builtins_");
}

int entry_find(const struct binary *binary, const struct symbol *function, uint64_t *address)
{
	const size_t longest_instruction = 15;
	uint8_t bytes[ENTRY_WINDOW];
	struct function_code code = { THIS_MACHINE, bytes,
				      MIN(function->size ?: longest_instruction, sizeof(bytes)),
				      function->address };
	struct instruction first;

	if (is_copied_by_v8(function))
		return -ETXTBSY;
	if (binary_read(binary, code.address, bytes, code.size))
		return -ENOEXEC;
	/* Of a hand-written function with no size, only the first instruction is certain. */
	if (!function->size && decode(&code, 0, &first))
		code.size = first.length;
	return entry_find_in_code(&code, address);
}

int exits_find(const struct binary *binary, const struct symbol *function, struct exits *exits)
{
	struct function_code code = { THIS_MACHINE, NULL, function->size, function->address };
	uint8_t *bytes;
	int result;

	exits->count = 0;
	if (is_copied_by_v8(function))
		return -ETXTBSY;
	if (function->size > MAX_DECODED_FUNCTION_SIZE)
		return -E2BIG;
	bytes = malloc(function->size + 1);
	if (!bytes)
		return -ENOMEM;
	code.bytes = bytes;
	result = binary_read(binary, function->address, bytes, function->size)
			 ?: exits_find_in_code(&code, exits);
	free(bytes);
	return result;
}

/* adrp x16, PAGE; ldr x17, [x16, OFFSET] */
static uint64_t arm64_stub_pointer(const struct function_code *code, size_t at)
{
	uint32_t words[2];
	int64_t pages;

	if (code->size - at < sizeof(words))
		return 0;
	memcpy(words, code->bytes + at, sizeof(words));
	if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
		return 0;
	pages = (int64_t)((int32_t)(words[0] << 8) >> 13) * 4 + (words[0] >> 29 & 3);
	return ((code->address + at) & ~0xfffUL) + pages * 0x1000 + (words[1] >> 10 & 0xfff) * 8UL;
}

uint64_t stub_pointer_in_code(const struct function_code *code)
{
	struct instruction instruction;
	size_t at = 0;

	if (decode(code, at, &instruction) && instruction.is_landing_mark)
		at += instruction.length;
	if (code->machine == CODE_ARM64)
		return arm64_stub_pointer(code, at);
	if (!decode(code, at, &instruction) || instruction.flow != FLOW_POINTER_JUMP)
		return 0;
	return code->address + at + instruction.distance;
}

uint64_t stub_pointer(const struct binary *binary, uint64_t address)
{
	uint8_t bytes[MAX_STUB_SIZE];

	if (binary_read(binary, address, bytes, sizeof(bytes)))
		return 0;
	return stub_pointer_in_code(
		&(struct function_code){ THIS_MACHINE, bytes, sizeof(bytes), address });
}

bool symbol_is_called(const char *name)
{
	return !strstr(name, ".cold");
}
