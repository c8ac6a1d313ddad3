/*
 * Where a function returns. A uprobe there sees the end of a call without replacing its return
 * address, as a return probe must.
 */
#pragma once

#include "sym/binary.h"

#define MAX_EXITS 32
#define MAX_DECODED_FUNCTION_SIZE (1024 * 1024)

struct exits {
	uint64_t addresses[MAX_EXITS]; /* of its return instructions */
	size_t count;
	bool has_tail_call; /* so it can also end in another function */
};

struct function_code {
	enum {
		CODE_X86_64,
		CODE_ARM64
	} machine;
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
	/* Whether `address`, outside it, is in a part that the compiler moved away. May be NULL. */
	bool (*is_own_part)(uint64_t address, const void *context);
	const void *context;
};

/*
 * Both return -ENOEXEC unless the function is instructions from end to end, with every jump landing
 * on one: a breakpoint in data would corrupt it. -E2BIG past a limit.
 */
int exits_find(struct binary *binary, const struct symbol *function, struct exits *exits);
int exits_find_in_code(const struct function_code *code, struct exits *exits);

/* False for the part of a function that the compiler moved away: it is jumped to, not called. */
bool symbol_is_called(const char *name);
