/*
 * Names for kernel addresses, asked of the kernel one at a time through a BPF program. Reading
 * /proc/kallsyms instead would take 130 ms, megabytes and CAP_SYSLOG, and gives no function's end.
 */
#pragma once

#include "base/strings.h"
#include "base/table.h"

struct kernel_names {
	int program_fd;
	struct table addresses;
	struct strings names;
};

void kernel_names_init(struct kernel_names *names);
void kernel_names_free(struct kernel_names *names);

/* NULL where it is in no function. The text holds until the next call. */
const char *kernel_names_find(struct kernel_names *names, uint64_t address);
