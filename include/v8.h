/* What BPF must know of V8's layout, and what it takes from a frame while that is still true. */
#pragma once

#include <stdint.h>

struct v8_bpf_layout {
	/* Where the binary has the builtins. V8 may map them again, next to its own code. */
	uint64_t builtins_start, builtins_end;
	int32_t c_entry_fp;	  /* from the root register; 0 where unknown */
	uint16_t function_shared; /* offset of a JSFunction's SharedFunctionInfo; 0: read nothing */
	uint16_t shared_script, shared_literal_id, script_id;
};

/*
 * A SharedFunctionInfo moves and its address is reused, but these two numbers stay, and no other
 * function of the same isolate ever has them.
 */
struct v8_function_id {
	uint32_t script; /* 0 where it could not be read */
	uint32_t literal;
};

struct v8_frame {
	uint64_t shared; /* tagged SharedFunctionInfo; 0 unless it is a JavaScript frame */
	struct v8_function_id id;
	uint32_t bytecode_offset; /* meaningful only in an interpreted frame */
	uint32_t instructions;	  /* the four bytes at the pc, where `shared` cannot vouch for it */
};

/* The words of a frame that V8 gives a meaning, ending just below the frame pointer. */
struct v8_frame_words {
	uint64_t bytecode_offset, bytecode_array, argument_count, function, context;
};

/* The part of a SharedFunctionInfo, from its script on, that must hold its literal id. */
#define V8_SHARED_WINDOW 32
