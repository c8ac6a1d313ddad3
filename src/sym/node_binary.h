/* Recognising Node by what is in it, never by a file's name, a thread's or a title. */
#pragma once

#include "sym/modules.h"

/* The executable or library that holds V8 and Node, or NULL. */
const struct module *node_module_find(struct modules *modules);

/* Opens the process only to look. */
bool process_is_node(pid_t pid);
