/* Execs, exits and kernel names. This object is loaded first, so the maps that all share are made
 * here. */
#include "lib/stack.bpf.h"
#include "lib/tally.bpf.h"

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct record record = { FAMILY_CORE, RECORD_EXEC, .time = bpf_ktime_get_ns() };
	struct control *control = get_control();
	struct process_state *process;

	if (!control)
		return 0;
	record.pid = record.tid = task_pid(control, task);
	process = bpf_map_lookup_elem(&processes, &record.pid);
	if (process)
		process->active = false;
	/* User space also looks at `active` and at /proc, so a full ring only delays it. */
	if (process || (record.pid && control->reports_execs))
		try_send(control, &record, sizeof(record));
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	struct exit_record ended = {};
	THREAD(thread);

	if (!watched_task(task, &thread) || task->signal->live.counter)
		return 0;
	thread.process->active = false;
	ended.record = record_of(&thread, FAMILY_CORE, RECORD_EXIT, bpf_ktime_get_ns());
	ended.wait_status = task->signal->group_exit_code ?: task->exit_code;
	ended.out_of_memory = BPF_CORE_READ(task, signal, oom_mm);
	send(&thread, &ended, sizeof(ended));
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
