/*
 * The starts and ends of processes, and kernel names. This object is loaded first, so the maps that
 * all share are made here.
 */
#include "lib/stack.bpf.h"
#include "lib/tally.bpf.h"
#include "net/request.bpf.h"

/* V8 alone is many megabytes of code. In pages, which may be as large as 64 KiB. */
const volatile uint64_t least_node_pages;

/* The programs that were announced with a RECORD_THREADS, whose ends user space wants to know. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, uint32_t);
	__type(value, bool);
} newcomers SEC(".maps");

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct record record = { FAMILY_CORE, RECORD_EXEC, .time = bpf_ktime_get_ns() };
	struct control *control = get_control();
	struct process_state *process;

	if (!control)
		return 0;
	record.pid = record.tid = task_pid(control, task);
	bpf_map_delete_elem(&newcomers, &record.pid);
	process = bpf_map_lookup_elem(&processes, &record.pid);
	if (process) {
		process->active = false;
		bpf_task_storage_delete(&threads, task);
	}
	/* User space also looks at `active` and at /proc, so a full ring only delays it. */
	if (process || (record.pid && control->reports_execs))
		try_send(control, &record, sizeof(record));
	return 0;
}

/*
 * Node starts its threads some 20 ms before it can first fail. User space is woken at once, to
 * learn whose process it is while /proc still has it.
 */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	struct record record = { FAMILY_CORE, RECORD_THREADS };
	struct control *control = get_control();

	if (!control || child->tgid != parent->tgid || parent->signal->nr_threads != 2 ||
	    parent->mm->exec_vm < least_node_pages)
		return 0;
	record.pid = record.tid = task_pid(control, parent);
	record.time = bpf_ktime_get_ns();
	if (record.pid &&
	    !bpf_map_update_elem(&newcomers, &record.pid, &(bool){ true }, BPF_NOEXIST))
		bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	struct exit_record ended = {};
	bool is_watched, is_newcomer;
	THREAD(thread);

	if (task->signal->live.counter)
		return 0;
	is_watched = watched_task(task, &thread);
	if (!thread.control)
		return 0;
	is_newcomer = !bpf_map_delete_elem(&newcomers, &thread.pid);
	if (!is_watched && !is_newcomer)
		return 0;
	ended.record = record_of(&thread, FAMILY_CORE, RECORD_EXIT, bpf_ktime_get_ns());
	ended.wait_status = task->signal->group_exit_code ?: task->exit_code;
	ended.parent = task_pid(thread.control, task->real_parent);
	ended.out_of_memory = BPF_CORE_READ(task, signal, oom_mm);
	if (is_watched) {
		thread.process->active = false;
		send(&thread, &ended, sizeof(ended));
	} else {
		try_send(thread.control, &ended, sizeof(ended));
	}
	return 0;
}

/* Attached to nothing: src/names/kernel_names.c runs it. */
SEC("syscall")
int name_kernel_address(struct kernel_name_query *query)
{
	struct kernel_name_query answer = { query->address };

	bpf_snprintf(answer.name, sizeof(answer.name), "%ps", (__u64 *)&answer.address,
		     sizeof(answer.address));
	*query = answer;
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
