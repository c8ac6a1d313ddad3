/* Names the root of the caller's cgroup namespace, which /proc hides from all that are inside. */
#include "kernel/cgroup.h"
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define MAX_DEPTH 32
#define NAME_SIZE 256

/* The root's own name comes first, then its parent's, and so on. */
char names[MAX_DEPTH][NAME_SIZE];

/* Attached to nothing: src/target/cgroup_namespace.c runs it. Returns how many names, or -1. */
SEC("syscall")
int name_cgroup_root(void *ctx)
{
	struct task_struct___cgroup *task = (void *)bpf_get_current_task();
	struct cgroup *cgroup = BPF_CORE_READ(task, nsproxy, cgroup_ns, root_cset, dfl_cgrp);

	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		struct cgroup *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);

		if (!parent)
			return depth;
		bpf_probe_read_kernel_str(names[depth], NAME_SIZE, BPF_CORE_READ(cgroup, kn, name));
		cgroup = parent;
	}
	return -1;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
