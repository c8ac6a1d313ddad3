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

/*
 * Fills in all of `frame`, for a frame that runs generated code or a builtin. Returns whether it is
 * a JavaScript frame. It is global so that the verifier checks it once.
 */
__noinline int v8_read_frame(const struct v8_bpf_layout *layout, struct v8_memo *memo,
			     const struct v8_frame_words *words, struct v8_frame *frame)
{
	uint64_t shared = 0;
	__typeof__(&memo->functions[0]) known;

	if (!layout || !memo || !words || !frame)
		return false;
	*frame = (struct v8_frame){};
	/* Any other kind of frame has a small number in place of the context. */
	if (!layout->function_shared || !v8_is_object(words->context) ||
	    !v8_is_object(words->function))
		return false;
	bpf_probe_read_user(&shared, sizeof(shared),
			    (void *)(words->function - 1 + layout->function_shared));
	if (!v8_is_object(shared))
		return false;

	known = &memo->functions[(shared * 0x9e3779b97f4a7c15 >> 40) % V8_MEMO_SIZE];
	if (known->shared != shared || known->walk != memo->walk) {
		known->id = v8_read_id(layout, shared);
		known->shared = shared;
		known->walk = memo->walk;
	}
	frame->shared = shared;
	frame->id = known->id;
	/* In compiled code these are spill slots, which must not make equal stacks differ. */
	if (v8_is_object(words->bytecode_array) && !(uint32_t)words->bytecode_offset &&
	    words->bytecode_offset >> 32 < V8_MAX_BYTECODE_OFFSET)
		frame->bytecode_offset = words->bytecode_offset >> 32;
	return true;
}

/*
 * For generated code that is innermost or has no JavaScript frame: lets user space tell whether the
 * code that it finds at `pc` is still the code that ran.
 */
static __always_inline void v8_read_instructions(uint64_t pc, struct v8_frame *frame)
{
	bpf_probe_read_user(&frame->instructions, sizeof(frame->instructions), (void *)pc);
}

/* For the interpreted frame under a bytecode handler, whose offset is saved only for a call. */
static __always_inline void v8_take_offset_register(uint64_t value, struct v8_frame *frame)
{
	if (frame->bytecode_offset && value && value < V8_MAX_BYTECODE_OFFSET)
		frame->bytecode_offset = value;
}

/* What a frame adds to its stack's id, besides its pc. */
static __always_inline uint64_t v8_frame_hash(const struct v8_frame *frame)
{
	return ((uint64_t)frame->id.script << 32 | frame->id.literal) * 0xff51afd7ed558ccd +
	       frame->shared + ((uint64_t)frame->bytecode_offset << 40);
}
