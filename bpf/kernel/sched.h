/* The scheduler's types, and what a task iterator is given. */
#pragma once

#include "vmlinux.h"

#define TASK_RUNNING 0
#define TASK_STOPPED_OR_TRACED (0x4 | 0x8)
#define TASK_FROZEN 0x8000 /* by the freezer of cgroup v1 */
#define PF_EXITING 0x4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct sched_info {
	unsigned long long run_delay;
};

struct cfs_bandwidth {
	__s64 period;
	__u64 quota; /* all ones where there is none */
	int nr_periods, nr_throttled;
};

struct cgroup_subsys_state {
	__u64 serial_nr;
};

struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth; /* with CONFIG_CFS_BANDWIDTH */
};

struct task_struct___sched {
	struct task_group *sched_task_group; /* with CONFIG_CGROUP_SCHED */
	unsigned int frozen : 1;	     /* by the freezer of cgroup v2 */
	struct sched_info sched_info;	     /* with CONFIG_SCHED_INFO */
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop
