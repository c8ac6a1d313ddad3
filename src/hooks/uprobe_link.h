/* The kernel's two ways to place a uprobe, and what this kernel can do. Only for uprobe.c and
 * hooks.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* BPF_TRACE_UPROBE_MULTI, which the oldest supported headers lack. */
#define ATTACH_TYPE_UPROBE_MULTI 48

struct uprobe_place {
	pid_t pid;
	int file_fd;
	uint64_t offset, semaphore_offset; /* in the file; the second may be 0 */
	uint64_t cookie;
	bool on_return;
};

/* A multi-uprobe link if the program was loaded for one, else a perf event's. */
int uprobe_link_create(const struct uprobe_place *place, int program_fd);

/*
 * Closing a link waits for a grace period of the kernel. Multi-uprobe links wait side by side,
 * perf events one after another.
 */
bool kernel_has_multi_uprobes(void);
/* Some kernels return from a probed function by a system call, and let seccomp forbid it. */
bool kernel_filters_uretprobes(void);

/* Takes `fd`, and closes it on another thread. */
void uprobe_link_close_later(int fd);
void uprobe_links_wait_for_close(void);
