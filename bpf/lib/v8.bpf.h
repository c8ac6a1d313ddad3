/*
 * Taking a JavaScript frame's identity at the moment of the sample. A closure may be gone within
 * milliseconds, so user space is never given its address.
 */
#pragma once

/* The replay tests run this in user space, and bring their own read_user(). */
#ifdef __bpf__
#include "lib/user_memory.bpf.h"
#endif
#include "portable.h"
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

static __always_inline struct v8_function_id
v8_read_id(struct task_struct *task, const struct v8_bpf_layout *layout, uint64_t shared)
{
	uint64_t window[V8_SHARED_WINDOW / 8], script_id = 0;
	struct v8_function_id id = {};

	read_user(task, window, sizeof(window), shared - 1 + layout->shared_script);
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
	read_user(task, &script_id, sizeof(script_id), window[0] - 1 + layout->script_id);
	if (!(uint32_t)script_id)
		id.script = script_id >> 32;
	return id;
}

/* 0 unless `function` may be a JSFunction. */
static __always_inline uint64_t v8_shared_of(struct task_struct *task,
					     const struct v8_bpf_layout *layout, uint64_t function)
{
	uint64_t shared = 0;

	if (v8_is_object(function))
		read_user(task, &shared, sizeof(shared), function - 1 + layout->function_shared);
	return v8_is_object(shared) ? shared : 0;
}

static __always_inline bool v8_read_function(struct task_struct *task,
					     const struct v8_bpf_layout *layout,
					     struct v8_memo *memo, uint64_t function,
					     struct v8_frame *frame)
{
	__typeof__(&memo->functions[0]) known;
	uint64_t shared = v8_shared_of(task, layout, function);

	if (!shared)
		return false;
	known = &memo->functions[(shared * 0x9e3779b97f4a7c15 >> 40) % V8_MEMO_SIZE];
	if (known->shared != shared || known->walk != memo->walk) {
		known->id = v8_read_id(task, layout, shared);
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

static __always_inline uint64_t v8_read_regexp(struct task_struct *task,
					       const struct v8_bpf_layout *layout, uint64_t fp)
{
	uint64_t object = 0;

	read_user(task, &object, sizeof(object), fp + layout->regexp_argument);
	if (layout->regexp_data && v8_is_object(object))
		read_user(task, &object, sizeof(object), object - 1 + layout->regexp_data);
	return v8_is_object(object) ? object : 0;
}

/* Fills in all of `frame`. `task` is as for read_user(). */
static __always_inline void v8_read_task_frame(struct task_struct *task,
					       const struct v8_bpf_layout *layout,
					       struct v8_memo *memo, const struct v8_site *site,
					       struct v8_frame *frame)
{
	*frame = (struct v8_frame){};
	if (!layout->function_shared)
		return;
	/* Any other kind of frame has a small number in place of the context. */
	if (site->fp && v8_is_object(site->context) &&
	    v8_read_function(task, layout, memo, site->function, frame)) {
		frame->kind = V8_FRAME_FUNCTION;
		frame->bytecode_offset = v8_bytecode_offset(site);
		if (!site->function_register && !site->offset_register)
			return;
	}
	if (!site->is_generated)
		return;
	read_user(task, &frame->instructions, sizeof(frame->instructions), site->pc);
	if (frame->kind == V8_FRAME_FUNCTION)
		return;

	if (!site->fp) {
		if (v8_read_function(task, layout, memo, site->function_register, frame))
			frame->kind = V8_FRAME_ENTERING;
	} else if (site->context == layout->wasm_marker) {
		frame->kind = V8_FRAME_WASM;
		frame->object = site->function;
	} else if (site->context == layout->js_to_wasm_marker) {
		frame->kind = V8_FRAME_JS_TO_WASM;
	} else if (site->context == layout->wasm_to_js_marker) {
		frame->kind = V8_FRAME_WASM_TO_JS;
	} else {
		frame->kind = V8_FRAME_REGEXP;
		frame->object = v8_read_regexp(task, layout, site->fp);
	}
}

/* For the current task. It is global so that the verifier checks it once. */
GLOBAL_FUNCTION int v8_read_frame(const struct v8_bpf_layout *layout, struct v8_memo *memo,
				  const struct v8_site *site, struct v8_frame *frame)
{
	if (layout && memo && site && frame)
		v8_read_task_frame(NULL, layout, memo, site, frame);
	return 0;
}
