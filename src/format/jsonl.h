/* Events as JSON, one object to a line. */
#pragma once

#include "format/format.h"

/* One line. `event->stack` is in `stacks`; `service` may be NULL. Errors of `out` stick. */
void jsonl_write_event(FILE *out, const struct stacks *stacks, const struct event *event,
		       const char *service);

int jsonl_write(FILE *out, const struct recording *recording, const struct write_options *options,
		struct error *error);
