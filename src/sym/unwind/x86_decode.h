/* Splits x86-64 code into instructions. It knows their forms, and not what they do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define X86_TWO_BYTE 0x100 /* added to an opcode that follows 0F */
#define X86_OTHER 0x200	   /* vector instructions, and the three-byte maps */
#define X86_INVALID 0x300

struct x86_instruction {
	uint8_t length;
	uint16_t opcode;
	bool is_wide; /* REX.W */
	/* From ModRM and SIB, with REX applied. `rm` is the base where the operand is in memory. */
	bool is_direct, has_index, is_rip_relative;
	uint8_t reg, rm;
	int32_t displacement, immediate;
};

/* Reads no more than 32 bytes. */
struct x86_instruction x86_decode(const uint8_t *code);
