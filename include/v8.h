/* What BPF must know of V8's layout, and what it takes from a frame while that is still true. */
#pragma once

#include <stdint.h>

struct v8_bpf_layout {
	/* Where the binary has the builtins. V8 may map them again, next to its own code. */
	uint64_t builtins_start, builtins_end;
	int32_t c_entry_fp;	  /* from the root register; 0 where unknown */
	uint16_t function_shared; /* offset of a JSFunction's SharedFunctionInfo; 0: read nothing */
	uint16_t shared_script, shared_literal_id, script_id;
	/* What these frames have in place of a context. */
	uint16_t wasm_marker, js_to_wasm_marker, wasm_to_js_marker;
	uint16_t regexp_argument; /* from the frame pointer */
	uint16_t regexp_data;	  /* offset in that argument; 0 where it is the data itself */
	uint16_t reserved;
};

/*
 * A SharedFunctionInfo moves and its address is reused, but these two numbers stay, and no other
 * function of the same isolate ever has them.
 */
struct v8_function_id {
	uint32_t script; /* 0 where it could not be read */
	uint32_t literal;
};

/* The literal id of a builtin, which has no source. */
#define V8_NO_LITERAL 0xffffffffU

enum v8_frame_kind {
	V8_FRAME_OTHER,
	V8_FRAME_FUNCTION, /* `object` is a SharedFunctionInfo */
	V8_FRAME_ENTERING, /* the same from a register, to be believed only if the code agrees */
	V8_FRAME_WASM,	   /* `object` is the instance */
	V8_FRAME_REGEXP,   /* `object` may be the expression's data */
	V8_FRAME_JS_TO_WASM,
	V8_FRAME_WASM_TO_JS,
};

struct v8_frame {
	uint64_t object; /* tagged */
	struct v8_function_id id;
	uint32_t bytecode_offset : 24; /* meaningful only in an interpreted frame */
	uint32_t kind : 8;
	uint32_t instructions; /* the four bytes at the pc, where no function can vouch for the code
				*/
};

/* The part of a SharedFunctionInfo, from its script on, that must hold its literal id. */
#define V8_SHARED_WINDOW 32
