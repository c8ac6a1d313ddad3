/*
 * Taking a JavaScript frame's identity at the moment of the sample. A closure may be gone within
 * milliseconds, so user space is never given its address.
 */
#pragma once

#include "vmlinux.h"
#include <bpf/bpf_helpers.h>

#include "v8.h"

#define V8_MEMO_SIZE 32
#define V8_MAX_BYTECODE_OFFSET (1 << 24)

#define V8_FRAME_SLOTS 5

/* What the stack walk knows of a frame whose pc is in generated code or in a builtin. */
struct v8_site {
	uint64_t pc;
	uint64_t fp; /* 0 where the code has no frame of its own */
	union {
		uint64_t slots[V8_FRAME_SLOTS]; /* the words just below `fp` */
		struct {
			uint64_t bytecode_offset, bytecode_array, argument_count, function, context;
		};
	};
	/*
	 * rdi and r9, or x1 and x20, while no frame has been unwound by its frame pointer, and the
	 * innermost pc is V8's own; else 0.
	 */
	uint64_t function_register, offset_register;
	bool is_generated; /* not a builtin */
};

/* The functions that one walk has met: deep stacks repeat a few. Keep it in a per-CPU map. */
struct v8_memo {
	uint64_t walk;
	struct {
		uint64_t walk, shared;
		struct v8_function_id id;
	} functions[V8_MEMO_SIZE];
};

static __always_inline void v8_begin_walk(struct v8_memo *memo)
{
	memo->walk++;
}

static __always_inline bool v8_is_object(uint64_t word)
{
	return (word & 7) == 1;
}

static __always_inline struct v8_function_id v8_read_id(const struct v8_bpf_layout *layout,
							uint64_t shared)
{
	uint64_t window[V8_SHARED_WINDOW / 8], script_id = 0;
	struct v8_function_id id = {};

	bpf_probe_read_user(window, sizeof(window), (void *)(shared - 1 + layout->shared_script));
	if (!v8_is_object(window[0]))
		return id;
	/* A switch, as a variable index into the stack is hard on the verifier. */
	switch (layout->shared_literal_id - layout->shared_script) {
	case 16:
		id.literal = window[2];
		break;
	case 20:
		id.literal = window[2] >> 32;
		break;
	case 24:
		id.literal = window[3];
		break;
	default:
		id.literal = window[3] >> 32;
	}
	bpf_probe_read_user(&script_id, sizeof(script_id),
			    (void *)(window[0] - 1 + layout->script_id));
	if (!(uint32_t)script_id)
		id.script = script_id >> 32;
	return id;
}

static __always_inline bool v8_read_function(const struct v8_bpf_layout *layout,
					     struct v8_memo *memo, uint64_t function,
					     struct v8_frame *frame)
{
	__typeof__(&memo->functions[0]) known;
	uint64_t shared = 0;

	if (!v8_is_object(function))
		return false;
	bpf_probe_read_user(&shared, sizeof(shared),
			    (void *)(function - 1 + layout->function_shared));
	if (!v8_is_object(shared))
		return false;
	known = &memo->functions[(shared * 0x9e3779b97f4a7c15 >> 40) % V8_MEMO_SIZE];
	if (known->shared != shared || known->walk != memo->walk) {
		known->id = v8_read_id(layout, shared);
		known->shared = shared;
		known->walk = memo->walk;
	}
	frame->object = shared;
	frame->id = known->id;
	return true;
}

static __always_inline uint32_t v8_bytecode_offset(const struct v8_site *site)
{
	uint64_t saved = site->bytecode_offset >> 32;

	/* In compiled code these are spill slots, which must not make equal stacks differ. */
	if (!v8_is_object(site->bytecode_array) || (uint32_t)site->bytecode_offset ||
	    saved >= V8_MAX_BYTECODE_OFFSET)
		return 0;
	/* A bytecode handler saves the register only when it makes a call. */
	if (!site->is_generated && site->offset_register &&
	    site->offset_register < V8_MAX_BYTECODE_OFFSET)
		return site->offset_register;
	return saved;
}

static __always_inline uint64_t v8_read_regexp(const struct v8_bpf_layout *layout, uint64_t fp)
{
	uint64_t object = 0;

	bpf_probe_read_user(&object, sizeof(object), (void *)(fp + layout->regexp_argument));
	if (layout->regexp_data && v8_is_object(object))
		bpf_probe_read_user(&object, sizeof(object),
				    (void *)(object - 1 + layout->regexp_data));
	return v8_is_object(object) ? object : 0;
}

/* Fills in all of `frame`. It is global so that the verifier checks it once. */
__noinline int v8_read_frame(const struct v8_bpf_layout *layout, struct v8_memo *memo,
			     const struct v8_site *site, struct v8_frame *frame)
{
	if (!layout || !memo || !site || !frame)
		return 0;
	*frame = (struct v8_frame){};
	if (!layout->function_shared)
		return 0;
	/* Any other kind of frame has a small number in place of the context. */
	if (site->fp && v8_is_object(site->context) &&
	    v8_read_function(layout, memo, site->function, frame)) {
		frame->kind = V8_FRAME_FUNCTION;
		frame->bytecode_offset = v8_bytecode_offset(site);
		if (!site->function_register && !site->offset_register)
			return 0;
	}
	if (!site->is_generated)
		return 0;
	bpf_probe_read_user(&frame->instructions, sizeof(frame->instructions), (void *)site->pc);
	if (frame->kind == V8_FRAME_FUNCTION)
		return 0;

	if (site->fp && site->context == layout->wasm_marker) {
		frame->kind = V8_FRAME_WASM;
		frame->object = site->function;
	} else if (v8_read_function(layout, memo, site->fp ? 0 : site->function_register, frame)) {
		frame->kind = V8_FRAME_ENTERING;
	} else if (site->fp && layout->regexp_argument) {
		frame->kind = V8_FRAME_REGEXP;
		frame->object = v8_read_regexp(layout, site->fp);
	}
	return 0;
}
