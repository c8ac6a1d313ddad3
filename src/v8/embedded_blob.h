/* The builtins of a stripped binary, from the tables that V8 keeps for itself. */
#pragma once

#include "sym/modules.h"
#include "v8/builtin_list.h"

/* Appends them to `builtins->listed`, in no order. */
bool embedded_blob_list(const struct module *node, struct memory *memory,
			struct v8_builtins *builtins);
