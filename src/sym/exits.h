/*
 * The instructions of a function that can safely take a uprobe: one at its entry, and those by
 * which it ends. A breakpoint anywhere but at the start of an instruction corrupts the target.
 */
#pragma once

#include "sym/binary.h"

#define MAX_EXITS 255
#define MAX_DECODED_FUNCTION_SIZE (1024 * 1024)

enum exit_kind {
	EXIT_RETURN,
	/* These jumps may be conditional. */
	EXIT_RESTART,	   /* back over the function's own entry probe */
	EXIT_JUMP,	   /* to `target` */
	EXIT_POINTER_JUMP, /* to where the pointer at `target` points */
	EXIT_COMPUTED_JUMP,
	EXIT_UNPROBEABLE, /* any of those, in a form that the kernel cannot probe */
};

struct exit {
	enum exit_kind kind;
	uint64_t address, target;
};

struct exits {
	struct exit all[MAX_EXITS]; /* by address */
	size_t count;
};

enum code_machine {
	CODE_X86_64,
	CODE_ARM64,
};

struct function_code {
	enum code_machine machine;
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
};

/*
 * Where to probe a function's entry: its first instruction that the kernel can probe, while the
 * stack is still as the caller left it. -ENOEXEC where there is none, and -ETXTBSY for V8's
 * builtins.
 */
int entry_find(const struct binary *binary, const struct symbol *function, uint64_t *address);
int entry_find_in_code(const struct function_code *code, uint64_t *address);

/*
 * Both return -ENOEXEC unless the function is instructions from end to end, with every jump landing
 * on one, and no sign of data among them. -E2BIG past a limit.
 */
int exits_find(const struct binary *binary, const struct symbol *function, struct exits *exits);
int exits_find_in_code(const struct function_code *code, struct exits *exits);

/* Where `address` is a PLT stub, the address of the pointer that it jumps through; else 0. */
uint64_t stub_pointer(const struct binary *binary, uint64_t address);
uint64_t stub_pointer_in_code(const struct function_code *code);

/* False for the part of a function that the compiler moved away: it is jumped to, not called. */
bool symbol_is_called(const char *name);
