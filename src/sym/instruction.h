/* One machine instruction: where control goes after it, and whether a uprobe can be put on it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum flow {
	FLOW_ONWARD,
	FLOW_CALL,
	FLOW_RETURN,
	FLOW_JUMP,
	FLOW_BRANCH,	   /* a conditional jump */
	FLOW_POINTER_JUMP, /* through a pointer at a fixed address */
	FLOW_SWITCH,	   /* through a table */
	FLOW_COMPUTED_JUMP,
};

struct instruction {
	uint8_t length;
	enum flow flow;
	/* From its own start to the target of a jump, or to the operand that it refers to. */
	int64_t distance;
	bool refers_to_memory; /* at `distance` */
	bool is_probeable;
	bool is_landing_mark; /* endbr64 or bti */
	bool is_push, adds_registers;
};

/* False where the bytes are no instruction that is known here, or it is longer than `size`. */
bool instruction_decode_x86(const uint8_t *code, size_t size, struct instruction *instruction);
bool instruction_decode_arm64(const uint8_t *code, size_t size, struct instruction *instruction);
