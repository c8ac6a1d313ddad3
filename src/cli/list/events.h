/* What there is to trace, a line for each, spelled as -e takes it. */
#pragma once

#include <stdio.h>

#include "sym/modules.h"

/*
 * `pattern` is "func:GLOB", "usdt:GLOB", "syscall:GLOB", or for both functions and probes a glob or
 * a part of a name. `modules` may be NULL for system calls. Returns how many it printed.
 */
int list_events(FILE *out, struct modules *modules, const char *pattern);
