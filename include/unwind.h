/* Unwind tables: for each address in a binary, how to find the frame of its caller. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "v8.h"

/* How to find the CFA, which is the stack pointer as it was before the call. */
enum unwind_kind {
	UNWIND_UNKNOWN,
	UNWIND_OUTERMOST, /* the thread's entry */
	UNWIND_SP,	  /* sp + offset */
	UNWIND_FP,	  /* fp + offset */
	UNWIND_REGISTER,  /* register number `extra` + offset */
	UNWIND_SAVED_SP,  /* *(sp + offset) + extra */
	UNWIND_REALIGNED, /* *(fp + offset); the caller's fp is at *fp */
	UNWIND_PLT,
	UNWIND_SIGNAL, /* the kernel saved all registers at sp */
};

/* All distances count 8-byte words. */
struct unwind_rule {
	uint8_t kind : 7;
	uint8_t is_inferred : 1; /* from machine code, not from .eh_frame */
	uint8_t extra;
	int16_t offset;
	/* From the CFA. 0: still in its register. */
	int16_t fp_slot, return_slot;
};

/* With the overhead of a hash map's element, a chunk fills one page. */
#define UNWIND_CHUNK_RULES 503
#define UNWIND_CHUNK_ROWS (2 * UNWIND_CHUNK_RULES)
#define UNWIND_RULE_BITS 8
#define UNWIND_RULE_MASK ((1U << UNWIND_RULE_BITS) - 1)
#define MAX_UNWIND_CHUNKS 16384 /* of all binaries together */

/*
 * A table is a list of chunks, by address. A row holds until the next, and is its distance from
 * `start` above the number of its rule. Rows fill a chunk from the front and rules from the back.
 */
struct unwind_chunk {
	uint32_t start, row_count;
	union {
		uint32_t rows[UNWIND_CHUNK_ROWS];
		struct unwind_rule rules[UNWIND_CHUNK_RULES];
	};
};

#define unwind_chunk_rule(chunk, row)                                                              \
	((chunk)->rules[UNWIND_CHUNK_RULES - 1 - ((row)&UNWIND_RULE_MASK)])

struct unwind_chunk_key {
	uint32_t table, index;
};

struct unwind_range {
	uint64_t start;
	uint32_t size;
	uint32_t address; /* of `start`, in the binary */
	uint32_t table;	  /* never reused; 0 where there is none */
	uint32_t reserved;
};

#define MAX_UNWIND_RANGES 256
#define MAX_UNWIND_PROCESSES 4096
#define UNWIND_UNUSED_RANGE INT64_MAX

struct unwind_process {
	struct v8_bpf_layout v8;
	/* The binary that holds V8, and its builtins there. The size is 0 where that is unknown. */
	uint32_t v8_table, builtins_address, builtins_size;
	uint32_t code_pages; /* written by BPF: as of its last RECORD_CODE_CHANGED */
	struct unwind_range ranges[MAX_UNWIND_RANGES]; /* by start */
};

#define KNOWN_ISOLATES 1024

/* V8's root register, from when a thread last ran JavaScript. C++ code uses it for other things. */
struct known_isolate {
	uint32_t pid, tid;
	uint64_t root;
};

enum unwind_record {
	RECORD_CODE_CHANGED, /* a walk got lost, and the process may have loaded a library */
};

enum unwind_drop {
	DROP_WALKS_BUSY,
	DROP_AWAITS_TOO_DEEP,
	DROP_ISOLATE_UNKNOWN,
};
