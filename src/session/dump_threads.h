/* What one thread is doing now. */
#pragma once

#include "model/dump.h"
#include "names/symbolizer.h"
#include "v8/process.h"

/* Sets the state, stack and id of `dumped`. Returns 0 or -ENOMEM; other failures are noted in it.
 */
int dump_look_at_thread(struct v8_process *process, const struct v8_thread *thread,
			struct symbolizer *symbolizer, struct stacks *stacks,
			struct dump_thread *dumped);

/* The JavaScript frames of `record`, or STACK_FAILED. A first frame without a pc is left out. */
uint32_t dump_name_stack(struct symbolizer *symbolizer, const struct stack_record *record,
			 struct stacks *stacks);
