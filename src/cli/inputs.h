/* The files that `report` and `diff` read. */
#pragma once

#include "cli/outputs.h"

/* Refuses an output that would replace an input, and reading standard input twice. */
int inputs_check(const struct operands *operands, const struct outputs *outputs,
		 struct error *error);

/* Fails with a message that lists the events whose stacks it does hold. */
int inputs_lack_event(const struct recording *recording, const char *event, struct error *error);
