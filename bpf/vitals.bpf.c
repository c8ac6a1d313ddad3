/*
 * A look at one process, which user space asks for once a second. The scheduler's own records are
 * the same under cgroup v1 and v2, and need no mount and no cgroup namespace to be found.
 */
#include "vitals.h"
#include "kernel/socket.h"
#include "lib/sleep.bpf.h"

#define MAX_CGROUP_DEPTH 16
#define NO_QUOTA (~0ULL)
#define STDOUT_DESCRIPTOR 1

/* Returns the nearest group from `group` upwards that has a quota, or NULL. */
static __noinline struct task_group *next_with_quota(struct task_group *group)
{
	for (int depth = 0; depth < MAX_CGROUP_DEPTH && group; depth++) {
		if (BPF_CORE_READ(group, cfs_bandwidth.quota) != NO_QUOTA)
			return group;
		group = BPF_CORE_READ(group, parent);
	}
	return NULL;
}

static __always_inline void read_quotas(struct task_struct *task, struct quota *quotas)
{
	struct task_struct___sched *scheduled = (void *)task;
	struct task_group *group = NULL;

	if (!bpf_core_field_exists(group->cfs_bandwidth))
		return;
	group = BPF_CORE_READ(scheduled, sched_task_group);
	for (int i = 0; i < MAX_QUOTAS && (group = next_with_quota(group)); i++) {
		quotas[i] = (struct quota){
			.cgroup = BPF_CORE_READ(group, css.serial_nr),
			.quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota),
			.period_ns = BPF_CORE_READ(group, cfs_bandwidth.period),
			.periods = BPF_CORE_READ(group, cfs_bandwidth.nr_periods),
			.throttled_periods = BPF_CORE_READ(group, cfs_bandwidth.nr_throttled),
		};
		group = BPF_CORE_READ(group, parent);
	}
}

/* Whether poll() would tell a writer to wait. Node's own children and journald get Unix sockets. */
static __noinline bool is_full(struct task_struct *task, int descriptor)
{
	struct file **files = BPF_CORE_READ(task, files, fdt, fd), *file = NULL;
	struct pipe_inode_info *pipe;
	struct socket *socket;
	struct sock *sock;

	bpf_probe_read_kernel(&file, sizeof(file), files + descriptor);
	switch (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) {
	case S_IFIFO:
		pipe = BPF_CORE_READ(file, private_data);
		return pipe && BPF_CORE_READ(pipe, head) - BPF_CORE_READ(pipe, tail) >=
				       BPF_CORE_READ(pipe, max_usage);
	case S_IFSOCK:
		socket = BPF_CORE_READ(file, private_data);
		sock = BPF_CORE_READ(socket, sk);
		return BPF_CORE_READ(sock, __sk_common.skc_family) == AF_UNIX &&
		       4LL * BPF_CORE_READ(sock, sk_wmem_alloc.refs.counter) >
			       BPF_CORE_READ(sock, sk_sndbuf);
	default:
		return false;
	}
}

SEC("iter/task")
int read_vitals(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct vitals_record vitals = {};
	THREAD(thread);

	if (!task || !is_main_thread(task) || !may_inspect(task, &thread))
		return 0;
	vitals.record = record_of(&thread, FAMILY_VITALS, 0, bpf_ktime_get_ns());
	vitals.queued_ns = total_queued(task);
	read_quotas(task, vitals.quotas);
	for (int stream = 0; stream < OUTPUT_STREAM_COUNT; stream++)
		vitals.is_full[stream] = is_full(task, STDOUT_DESCRIPTOR + stream);
	send(&thread, &vitals, sizeof(vitals));
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
