/* The socket family's hooks in user space. Those for TLS and HTTP/2 are families of their own. */
#pragma once

#include "family/family.h"

/* Node's USDT probes for served requests, in any modules from index `first_module` on. */
void http_hook_probes(struct tracee *tracee, size_t first_module);
/* Those that find who made a request or a connection, if such stacks are wanted. */
void http_hook_callers(struct tracee *tracee);
