/* From a task to its cgroups' limits on memory, and from an iterator to its output. */
#pragma once

#include "vmlinux.h"

enum cgroup_subsys_id {
	memory_cgrp_id, /* with CONFIG_MEMCG */
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct page_counter {
	unsigned long max;
	struct page_counter *parent;
};

/* It starts with the state that a css_set points at. */
struct mem_cgroup {
	struct page_counter memory;
};

struct css_set___memory {
	struct cgroup_subsys_state *subsys[1];
};

struct task_struct___memory {
	struct css_set___memory *cgroups;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task___output {
	struct bpf_iter_meta *meta;
};

#pragma clang attribute pop
