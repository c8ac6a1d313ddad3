/* Two of V8's constant tables, which a binary has symbols for unless it is stripped. */
#pragma once

#include "sym/binary.h"

#define V8_OPERAND_SCALES 3
#define V8_MAX_OPCODES 256

/* A count of 0 means that the table was not found. */
struct v8_tables {
	uint32_t bytecode_count;
	uint8_t bytecode_sizes[V8_OPERAND_SCALES * V8_MAX_OPCODES];
	/* Of the opcodes that describe frames to the deoptimiser. */
	uint32_t translation_count;
	uint8_t translation_operands[V8_MAX_OPCODES];
};

void v8_tables_read(struct binary *binary, struct v8_tables *tables);
