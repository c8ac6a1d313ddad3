/* The kernel's two ways to place a uprobe, and which of them this kernel has. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "sym/exits.h"

/* BPF_TRACE_UPROBE_MULTI, which the oldest supported headers lack. */
#define ATTACH_TYPE_UPROBE_MULTI 48

/* A function's entry, and its exits. */
#define MAX_LINK_PLACES (1 + MAX_EXITS)

struct uprobe_places {
	pid_t pid;
	int file_fd;
	uint32_t count;
	/* In the file. A semaphore's is 0 where there is none. */
	uint64_t offsets[MAX_LINK_PLACES], semaphore_offsets[MAX_LINK_PLACES];
	uint64_t cookies[MAX_LINK_PLACES];
};

/* A multi-uprobe link if the program was loaded for one, else a perf event's, which takes one
 * place. */
int uprobe_link_create(const struct uprobe_places *places, int program_fd);

/*
 * Closing a link waits for a grace period of the kernel. Multi-uprobe links wait side by side,
 * perf events one after another.
 */
bool kernel_has_multi_uprobes(void);
