#pragma once

#include <stdbool.h>

#include "sym/modules.h"

#define MAX_NODE_VERSION 32

/* "20.11.1". False, with `version` untouched, until the process has initialised its globals. */
bool node_version_read(const struct module *node, struct memory *memory,
		       char version[MAX_NODE_VERSION]);
