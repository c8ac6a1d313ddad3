/* What bpf/memory.bpf.c tells user space. */
#pragma once

#include "core.h"

/* Its iterator writes one for each thread. */
struct thread_reading {
	uint64_t tid;
	uint64_t cpu_ns;
	uint64_t stack_pointer; /* as it last entered the kernel */
	uint64_t limit_pages;	/* of the tightest cgroup above the main thread; else 0 */
};

/* Its only record is a bare `struct record`: V8 gives up on a full heap. */

/* The cookie of that hook: how Node's handler is told that it is the heap that ran out. */
enum heap_full_clue {
	HEAP_FULL_BY_VALUE,
	HEAP_FULL_BY_REFERENCE,
};
