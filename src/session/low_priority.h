/*
 * Work on a process's memory at the lowest priority, without making that process wait.
 *
 * A read of /proc/PID/mem holds the target's lock on its mappings. A reader that lost its CPU at
 * nice 19 would keep it for seconds on a busy host, and with it every mmap() of the target. So the
 * work runs on a thread that never reads: the calling thread reads for it, at its own priority.
 */
#pragma once

#include "target/memory.h"

#define LOWEST_PRIORITY 19

/*
 * Returns what `work` does. Meanwhile `*memory` is replaced by one that `work` may read, and that
 * may give the same bytes again for the same address.
 */
int run_at_low_priority(int (*work)(void *context), void *context, struct memory **memory);
