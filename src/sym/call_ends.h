/*
 * Every instruction at which a call to a function can end, without touching its return address.
 *
 * A function ends at a return instruction of its own, or of a cold part that the compiler moved
 * away. Or it jumps to another function, maybe in another library, and ends when that one returns,
 * with the stack pointer that the call began with. Such tail calls are followed where their target
 * is fixed.
 */
#pragma once

#include "base/vec.h"
#include "call.h"
#include "sym/exits.h"
#include "sym/modules.h"

/* The function, its cold parts and its tail callees together. Further jumps are not followed. */
#define MAX_CALL_PARTS 16

struct call_end {
	uint64_t address;
	enum func_end kind;
};

struct call_part {
	const struct module *module;
	uint64_t address; /* of its symbol */
	bool is_callee;	  /* so other callers run it too */
	struct exits exits;
	struct call_end ends[MAX_EXITS];
	size_t end_count;
};

struct call_ends {
	VEC(struct call_part) parts; /* the function itself is the first */
	bool has_return;	     /* else no call can be timed, and no part has ends */
};

/* `entry` is from entry_find(). Fails only for want of memory. Free the result in any case. */
int call_ends_find(struct modules *modules, struct memory *memory, const struct module *module,
		   const struct symbol *function, uint64_t entry, struct call_ends *ends);
void call_ends_free(struct call_ends *ends);
