/* Where V8's builtins lie in a binary. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct v8_builtin {
	uint64_t start;
	uint32_t size;
	char *name; /* as a symbol table has it */
};

struct v8_builtins {
	uint64_t start, end;
	int32_t c_entry_fp; /* from the root register; 0 where unknown */
	/* RunMicrotasks, and where it keeps the one that runs. All 0 where unknown. */
	uint64_t microtask_loop;
	uint32_t microtask_loop_size, current_microtask;
	VEC(struct v8_builtin) listed; /* by address; only where the binary is stripped */
};
