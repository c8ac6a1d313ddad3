/* The first milliseconds of a Node, in which it must not get a uprobe. */
#pragma once

#include "target/target.h"

/*
 * Whether it is Node, and has yet to set up V8's platform. Before that, --use-largepages makes it
 * copy its own code, and a copied breakpoint kills the process.
 */
bool node_is_starting(struct target *target);
