/* When a PID is not the application, saying which one is. */
#pragma once

#include "target/target.h"

/* Fails where `target` is npm or the like, and only waits for a Node application below it. */
int refuse_if_launcher(const struct target *target, struct error *error);
/* Always fails. */
int refuse_as_not_node(pid_t pid, struct error *error);
