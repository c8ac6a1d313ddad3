/*
 * What the heap's gauges need of the kernel: which threads have run, on which stacks, and under
 * what limit. And the one moment that no reading can catch: when V8 gives up on a full heap.
 */
#include "heap_watch.h"
#include "lib/hook.bpf.h"
#include "lib/sleep.bpf.h"
#include "kernel/memory.h"

#define MAX_CGROUP_DEPTH 16
/* A cgroup without a limit has one of 2^63 bytes. */
#define NO_LIMIT_FROM (1ULL << 40)

static __always_inline uint64_t limit_pages(struct task_struct *task)
{
	struct css_set___memory *groups;
	struct mem_cgroup *group = NULL;
	struct page_counter *counter;
	uint64_t least = NO_LIMIT_FROM;

	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		return 0;
	groups = BPF_CORE_READ((struct task_struct___memory *)task, cgroups);
	bpf_probe_read_kernel(&group, sizeof(group),
			      (void **)__builtin_preserve_access_index(&groups->subsys) +
				      bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
	counter = group ? __builtin_preserve_access_index(&group->memory) : NULL;
	for (int depth = 0; depth < MAX_CGROUP_DEPTH && counter; depth++) {
		uint64_t pages = BPF_CORE_READ(counter, max);

		least = pages < least ? pages : least;
		counter = BPF_CORE_READ(counter, parent);
	}
	return least < NO_LIMIT_FROM ? least : 0;
}

SEC("iter/task")
int read_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread_reading reading = {};
	THREAD(thread);

	if (!task || !may_inspect(task, &thread))
		return 0;
	reading.tid = thread.tid;
	reading.cpu_ns = task->se.sum_exec_runtime;
	reading.stack_pointer = PT_REGS_SP_CORE(user_regs(task));
	if (is_main_thread(task))
		reading.limit_pages = limit_pages(task);
	bpf_seq_write(((struct bpf_iter__task___output *)ctx)->meta->seq, &reading,
		      sizeof(reading));
	return 0;
}

/* node::OOMErrorHandler(), which never returns. V8 also calls it where malloc() has failed. */
SEC("uprobe")
int on_out_of_memory(struct pt_regs *ctx)
{
	uint64_t argument = PT_REGS_PARM2(ctx);
	uint8_t is_heap = argument;
	struct record record;
	THREAD(thread);

	if (!hook_hit(ctx, &thread))
		return 0;
	if (hook_cookie(ctx) == HEAP_FULL_BY_REFERENCE)
		bpf_probe_read_user(&is_heap, sizeof(is_heap), (void *)argument);
	record = record_of(&thread, FAMILY_MEMORY, 0, bpf_ktime_get_ns());
	if (is_heap)
		send(&thread, &record, sizeof(record));
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
