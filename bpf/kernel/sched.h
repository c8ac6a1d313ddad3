/* The scheduler's types, and what a task iterator is given. */
#pragma once

#include "vmlinux.h"

#define TASK_RUNNING 0
#define PF_EXITING 0x4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sched_info {
	unsigned long long run_delay;
};

struct task_struct___sched {
	struct sched_info sched_info; /* with CONFIG_SCHED_INFO */
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop
