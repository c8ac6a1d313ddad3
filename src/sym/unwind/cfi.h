/*
 * Runs a function's call frame instructions. libdw would run them again for every address that it
 * is asked about, which for Node takes seconds.
 */
#pragma once

#include "sym/unwind/cursor.h"
#include "sym/unwind/machine.h"
#include "sym/unwind/rows.h"

/* An FDE, with what it takes from its CIE. */
struct cfi_function {
	uint64_t start, end;
	uint64_t code_alignment, return_register;
	int64_t data_alignment;
	bool is_signal_frame;
	struct cursor initial_instructions, instructions;
};

/* What a rule cannot express, and all that follows a malformed instruction, is UNWIND_UNKNOWN. */
void cfi_add_rows(const struct machine *machine, const struct cfi_function *function,
		  struct rows *rows);
