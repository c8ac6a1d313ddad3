/* Reading a process's memory from either side: as that process, or from a task iterator. */
#pragma once

#include "vmlinux.h"
#include <bpf/bpf_helpers.h>

/*
 * `task` is NULL for the current one. Only a sleepable program may pass another; in the rest the
 * verifier must see the NULL as a constant. On failure `out` is zeroed.
 */
static __always_inline long read_user(struct task_struct *task, void *out, uint32_t size,
				      uint64_t address)
{
	if (task)
		return bpf_copy_from_user_task(out, size, (void *)address, task, 0);
	return bpf_probe_read_user(out, size, (void *)address);
}
