/*
 * Unwind rules for code that has no .eh_frame, such as V8's builtins and musl, from what its
 * instructions do to the stack.
 */
#pragma once

#include "sym/unwind/machine.h"
#include "sym/unwind/rows.h"

struct bare_code {
	const uint8_t *bytes; /* `size` of them, and INSTRUCTION_LOOKAHEAD more */
	uint64_t address;
	size_t size;
	/* The first function known to start at or after an address, or UINT64_MAX. */
	uint64_t (*next_function)(void *context, uint64_t address);
	void *context;
	bool has_all_symbols;
};

int infer_rows(const struct machine *machine, const struct bare_code *code, struct rows *rows);
