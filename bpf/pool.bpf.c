/*
 * libuv's thread pool: how long each job waits and runs, and who asked for it. The pool thread
 * carries that asker while it runs the job, for the families that see what the job does.
 */
#include "lib/call.bpf.h"

/* In libuv 1.x, whose ABI is stable. */
#define UV_WORK_T_WORK_REQ 88

/* Off when the hooks are there only for the stacks of other events. */
const volatile struct event_config pool_event;

struct running_job {
	struct open_call call; /* from its submission */
	uint64_t work;	       /* its struct uv__work; 0 between jobs */
	uint64_t began;
	uint32_t kind;
};

THREAD_STORAGE(struct running_job) running_jobs SEC(".maps");

static __always_inline void queue_job(void *ctx, const struct thread *thread, uint64_t id)
{
	struct open_call_key key = { thread->pid, 0, id };
	struct open_call call = {};

	ask_here(ctx, thread, &call.asker);
	call.start = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&queued_jobs, &key, &call, BPF_ANY))
		count_drop(thread, FAMILY_POOL, DROP_POOL_UNTRACKED);
}

/* One program for all, so that the stack walk is verified once. The cookie says which this is. */
SEC("uprobe")
int BPF_KPROBE(on_job_submit, void *loop, uint64_t request, int kind)
{
	uint32_t submitter = hook_cookie(ctx);
	THREAD(thread);

	if (!hook_hit(ctx, &thread))
		return 0;
	/* uv_queue_work() has a hook of its own, because most builds inline the rest into it. */
	if (submitter == BY_WORK_SUBMIT && kind == JOB_WORK)
		return 0;
	queue_job(ctx, &thread, request + (submitter == BY_QUEUE_WORK ? UV_WORK_T_WORK_REQ : 0));
	return 0;
}

/* A synchronous call comes here too, and a job from before attach. Neither was seen queued. */
SEC("uprobe")
int BPF_KPROBE(on_job_begin, uint64_t work)
{
	struct open_call_key key = { .id = work };
	struct running_job *job;
	struct open_call *queued;
	struct call_thread *own;
	THREAD(thread);

	if (!hook_hit(ctx, &thread))
		return 0;
	key.pid = thread.pid;
	queued = bpf_map_lookup_elem(&queued_jobs, &key);
	if (!queued)
		return 0;
	job = own_storage(&running_jobs);
	own = own_storage(&call_threads);
	if (job && own) {
		job->call = *queued;
		job->work = work;
		job->began = bpf_ktime_get_ns();
		job->kind = hook_cookie(ctx);
		own->job_asker = queued->asker;
		own->job_budget = whole_cookie(ctx).budget;
		if (pool_event.enabled)
			count_call(&thread, FAMILY_POOL, pool_event.slot,
				   2 * job->kind + PHASE_WAIT, job->began - job->call.start);
	} else {
		count_drop(&thread, FAMILY_POOL, DROP_POOL_UNTRACKED);
	}
	bpf_map_delete_elem(&queued_jobs, &key);
	return 0;
}

/*
 * At uv_async_send(), by which the pool says that a job is done. A job may call that itself, but
 * only at its end has the pool cleared its function, the first member of a struct uv__work.
 */
SEC("uprobe")
int BPF_KPROBE(on_job_end)
{
	struct running_job *job = existing_storage(&running_jobs);
	struct call_thread *own = existing_storage(&call_threads);
	uint64_t function, now = bpf_ktime_get_ns();
	THREAD(thread);

	if (!hook_hit(ctx, &thread) || !job || !own || !job->work ||
	    bpf_probe_read_user(&function, sizeof(function), (void *)job->work) || function)
		return 0;
	job->work = 0;
	own->job_asker.tid = 0;
	if (!pool_event.enabled)
		return 0;
	count_call(&thread, FAMILY_POOL, pool_event.slot, 2 * job->kind + PHASE_RUN,
		   now - job->began);
	if (end_call(&thread, FAMILY_POOL, pool_event.slot, &job->call, now - job->call.start,
		     &own->line.line)) {
		own->line.name = job->kind;
		own->line.result = (int64_t)(job->began - job->call.start);
		own->line.text[0] = '\0';
		send_call(&thread, &own->line);
	}
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
