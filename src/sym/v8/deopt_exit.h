/* What optimised code records about the exit by which it gave up. */
#pragma once

#include "sym/modules.h"
#include "sym/v8/code.h"

#define MAX_DEOPT_REASON 96

struct v8_deopt_exit {
	struct v8_position position;
	uint8_t reason;
};

/* For the exit of the Code `object` that returns to `pc`. */
bool v8_deopt_exit_read(struct v8_heap *heap, const struct v8_code *code, uint64_t object,
			uint64_t pc, struct v8_deopt_exit *exit);

/* In V8's words, as --trace-deopt has them. */
bool v8_deopt_reason_text(const struct module *node, struct memory *memory, uint8_t reason,
			  char text[MAX_DEOPT_REASON]);
