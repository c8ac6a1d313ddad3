/* The top of one thread's stack, taken without stopping it. */
#pragma once

#include <sys/types.h>

#include "target/memory.h"

/* What fits in one of the kernel's sample records. */
#define SAMPLE_WORDS 8000

struct thread_sample {
	uint64_t fp, sp, pc; /* only `sp` where the thread is waiting */
	uint64_t word_count;
	uint64_t words[SAMPLE_WORDS]; /* from `sp` up */
};

/* Of a thread that waits, whose stack is at [sp, end). */
int thread_sample_read(struct memory *memory, uint64_t sp, uint64_t end,
		       struct thread_sample *sample);
/* Of one that runs: a profiler's single tick. -ETIMEDOUT where it did not run meanwhile. */
int thread_sample_take(pid_t tid, int timeout_ms, struct thread_sample *sample);
