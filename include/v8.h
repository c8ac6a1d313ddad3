/* What BPF must know of V8's layout, and what it takes from a frame while that is still true. */
#pragma once

#include <stdint.h>

/* The head of a Map, which describes objects. src/v8/await_layout.c checks it against the binary.
 */
struct v8_map {
	uint64_t map;
	uint8_t size_in_words, first_field, unused[2];
	uint16_t type, bits;
	uint32_t bits3, padding;
	uint64_t prototype, constructor, descriptors;
};

/* The head of a flat one-byte string, and of a symbol. Checked likewise. */
struct v8_name {
	uint64_t map;
	uint32_t hash, length;
	uint64_t text[2]; /* in a symbol, the first is its name */
};

/* For reading objects and their properties. All 0 where they cannot be read. */
struct v8_object_shapes {
	uint16_t last_special_type; /* JavaScript's ordinary objects come after it */
	uint16_t first_function_type, last_function_type, function_context;
	uint16_t first_descriptor, location_mask;
	uint32_t own_count_mask, index_mask;
	uint8_t dictionary_bit, own_count_shift, index_shift, first_nonstring_type;
};

/* For following the microtask that is running to the functions that await it. */
struct v8_await_layout {
	uint64_t main_root; /* the main thread's root register; 0 where unknown */
	uint32_t loop_address,
		loop_size;	    /* of the builtin RunMicrotasks. Size 0: follow nothing. */
	uint32_t current_microtask; /* from the root register */
	uint16_t
		wrap_handle; /* offset of libuv's handle in Node's HandleWrap; 0: find no request */
	struct {
		uint16_t fulfil_task, reject_task, thenable_task;
		uint16_t promise, reaction, capability, async_function, async_generator;
		uint16_t first_context, last_context, native_context, script_context, context_cell;
	} type;
};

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
	struct v8_object_shapes objects;
	struct v8_await_layout awaits;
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
	V8_FRAME_AWAITING, /* a suspended async function: as an interpreted frame, without a pc */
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
