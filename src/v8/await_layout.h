/* What BPF must know to read objects, and to follow awaits to a request: see bpf/lib/awaits.bpf.h.
 */
#pragma once

#include "sym/modules.h"
#include "v8/layout.h"

/* Sets `objects` and the types of `awaits`, or gives -ENOTSUP and a clause. */
int v8_await_layout_derive(const v8_constants *constants, const struct v8_layout *layout,
			   const struct v8_object_layout *objects, struct v8_bpf_layout *bpf,
			   struct error *error);

/* Adds what only the running process shows. False while it has not started far enough. */
bool v8_await_layout_complete(const struct module *node, struct memory *memory,
			      const struct v8_layout *layout, struct v8_await_layout *awaits);
