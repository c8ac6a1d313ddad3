/* V8's builtins: machine code that is embedded in the binary. Addresses here are the binary's own.
 */
#pragma once

#include "sym/modules.h"
#include "v8/builtin_list.h"

/*
 * From the symbol table or, failing that, from V8's own tables in the running process. Those exist
 * once V8 has started, so a failure is worth another try.
 */
bool v8_builtins_find(const struct module *node, struct memory *memory,
		      struct v8_builtins *builtins);
void v8_builtins_free(struct v8_builtins *builtins);

/* NULL unless it is listed. */
const char *v8_builtin_at(const struct v8_builtins *builtins, uint64_t address);
