/* Whose time a sample of a start-up is. */
#pragma once

#include "model/stacks.h"

#define MAX_PACKAGE_NAME 214 /* npm's own limit */

struct owner {
	const char *part; /* a PART_ of model/startup_event.h */
	char package[MAX_PACKAGE_NAME + 1];
};

/*
 * It is the package that the application asked for, with all that this loads and calls. `compiled`
 * is the file that the thread last began to compile, or "": a stack does not say which that is.
 */
struct owner owner_of_stack(const struct stacks *stacks, uint32_t stack, const char *compiled);
