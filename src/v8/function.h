/* A function, as its SharedFunctionInfo describes it. */
#pragma once

#include "v8/positions.h"
#include "v8/script.h"

#define MAX_NAME_LENGTH 512

struct v8_function {
	struct v8_function_id id;
	uint64_t address; /* when last seen */
	struct v8_script *script;
	char *name;
	uint32_t start, end; /* in the script */
	struct source_position defined_at;
	/* Read when it is first seen in the interpreter. */
	v8_positions bytecode_positions;
	uint32_t bytecode_length;
	uint64_t bytecode_read_at;
	bool is_used;
};

/* Its script, also where a debugger has come between them. */
uint64_t v8_shared_script(struct v8_heap *heap, uint64_t shared);
/* Script 0 unless `shared` is the SharedFunctionInfo of a function with a script. */
struct v8_function_id v8_shared_id(struct v8_heap *heap, uint64_t shared);
/* Where that function of `script` is now, or 0. */
uint64_t v8_shared_in_script(struct v8_heap *heap, uint64_t script, struct v8_function_id id);

/* From a function's ScopeInfo: its own name, else the one that V8 inferred. May be no string. */
uint64_t v8_scope_name(struct v8_heap *heap, uint64_t scope);

static inline bool v8_same_id(struct v8_function_id a, struct v8_function_id b)
{
	return a.script == b.script && a.literal == b.literal;
}

/* NULL where it cannot be read. */
struct v8_function *v8_function_read(struct v8_heap *heap, uint64_t shared,
				     struct v8_script *script);
void v8_function_free(struct v8_function *function);

/* Line 0 where `offset` is not within the function. */
struct source_position v8_function_position(const struct v8_function *function, uint32_t offset);
