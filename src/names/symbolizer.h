/* Address to frame, for one Node process: it chooses among the heap, the perf map and ELF symbols.
 */
#pragma once

#include "stack.h"
#include "sym/modules.h"
#include "v8/deopt_exit.h"

/* The most frames that inlining can make of one. */
#define MAX_INLINED_FRAMES 64

enum symbol_source {
	SYMBOLS_AUTO,
	SYMBOLS_HEAP,
	SYMBOLS_PERF_MAP,
};

struct symbolizer_options {
	enum symbol_source source;
	const char *source_map_directory; /* or NULL */
	/* Says what cannot be named, why, and what would help. Repeats are dropped by the receiver.
	 */
	void (*warn)(void *context, const char *message);
	void *context;
	bool follows_awaits;
};

struct symbolizer;

/* -ENOEXEC where the target is not Node. */
int symbolizer_open(struct target *target, const struct symbolizer_options *options,
		    struct symbolizer **opened, struct error *error);
void symbolizer_close(struct symbolizer *symbolizer);

struct modules *symbolizer_modules(const struct symbolizer *symbolizer);
/* The executable, or libnode. */
const struct module *symbolizer_node_module(const struct symbolizer *symbolizer);
/* "20.11.1", or "" where it is unknown. */
const char *symbolizer_node_version(struct symbolizer *symbolizer);
/* What BPF must know. It is filled in further once a process that is just starting has started. */
const struct v8_bpf_layout *symbolizer_bpf_layout(struct symbolizer *symbolizer);

/* Call it before naming a stack, with the time at which that was captured. */
void symbolizer_catch_up(struct symbolizer *symbolizer, uint64_t captured_at);

/*
 * Names frame `index` of `stack`. Returns how many frames that makes, innermost first: at least
 * one, which may be unnamed. Their texts hold until the next call.
 */
size_t symbolizer_name(struct symbolizer *symbolizer, const struct stack_record *stack,
		       size_t index, struct frame frames[MAX_INLINED_FRAMES]);

/* A frame of the kind V8_FRAME_AWAITING, on its own. Its texts hold as above. */
struct frame symbolizer_name_awaiter(struct symbolizer *symbolizer, uint32_t tid, uint64_t time,
				     const struct v8_frame *awaiter);

/* The name of a function that need not have run, or of a builtin; else NULL. The caller frees it.
 */
char *symbolizer_function_name(struct symbolizer *symbolizer, const struct v8_frame *function);

struct deoptimization {
	struct frame function;	       /* the one that was optimised; unnamed where unknown */
	struct frame place;	       /* it, or one inlined into it; line 0 where unknown */
	char reason[MAX_DEOPT_REASON]; /* "" where unknown */
};

/* For `function`, which left its code by the call that returns to `exit`. Texts hold as above. */
void symbolizer_explain_deopt(struct symbolizer *symbolizer, const struct record *record,
			      uint64_t exit, const struct v8_frame *function,
			      struct deoptimization *deoptimization);
