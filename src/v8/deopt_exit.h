/* What optimised code records about the exits, at its end, by which it can give up. */
#pragma once

#include "sym/modules.h"
#include "v8/code.h"

#define MAX_DEOPT_REASON 96

struct v8_deopt_exit {
	uint32_t offset; /* in the code */
	struct v8_position position;
	uint8_t reason;
};

typedef VEC(struct v8_deopt_exit) v8_deopt_exits;

/* Appends those of the Code `object`, in the order of its deopt points. */
void v8_deopt_exits_read(struct v8_heap *heap, const struct v8_code *code, uint64_t object,
			 v8_deopt_exits *exits);
/* The one whose call returns to `offset`, or NULL. */
const struct v8_deopt_exit *v8_deopt_exit_before(const v8_deopt_exits *exits, uint64_t offset);

/* In V8's words, as --trace-deopt has them. */
bool v8_deopt_reason_text(const struct module *node, struct memory *memory, uint8_t reason,
			  char text[MAX_DEOPT_REASON]);
