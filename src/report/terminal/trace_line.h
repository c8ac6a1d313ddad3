/* An event as a line for people, with its stack, if it has one, on the lines below. */
#pragma once

#include <stdio.h>

#include "model/recording.h"

void trace_line_write_heading(FILE *out);
/* `event->stack` is in `stacks`. Errors of `out` stick. */
void trace_line_write(FILE *out, const struct stacks *stacks, const struct event *event,
		      bool with_stack);
