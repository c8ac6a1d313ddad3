/* How much more memory this process can take without harm to itself or its host. */
#pragma once

#include <stdint.h>

/*
 * The least that the host or any cgroup above this process has left, counting cache that can be
 * dropped as free. `root` is "" but in tests. 0 where the host's figure cannot be read.
 */
uint64_t free_memory_bytes(const char *root);
