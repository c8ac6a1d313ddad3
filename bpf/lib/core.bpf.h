/*
 * What every program starts from: whether this thread is watched, and the ring buffer.
 *
 * Each family is a BPF object of its own. A map that an earlier object has under the same name is
 * shared with it, which is how the maps in these headers come to exist only once.
 */
#pragma once

#include "vmlinux.h"
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "core.h"
#include "portable.h"

#define READ_ONCE(x) (*(const volatile __typeof__(x) *)&(x))

/* Sizes left out here are set in src/session/loader.c. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct control);
} control SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, uint32_t);
	__type(value, struct process_state);
} processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_state);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* A thread of a watched process. */
struct thread {
	uint32_t pid, tid;
	struct process_state *process;
	struct control *control;
	uint64_t timed_from; /* 0 unless this run is one of those that are timed */
	uint64_t entry_ns;   /* what it cost to get into the program, which that cannot time */
};

/* Set by the loader. */
const volatile uint8_t this_family SEC(".rodata.family");

/* A prime, so that no rhythm of calls has the same kind timed each time. */
#define RUNS_PER_TIMED_RUN 17
#define TRACEPOINT_ENTRY_NS 40
/* A run that seems longer than this was preempted. */
#define LONGEST_RUN_NS 200000

static __always_inline void end_run(const struct thread *thread)
{
	uint64_t family = this_family, ns;

	if (!thread->timed_from || family >= FAMILY_COUNT)
		return;
	ns = bpf_ktime_get_ns() - thread->timed_from;
	ns = (ns < LONGEST_RUN_NS ? ns : LONGEST_RUN_NS) + thread->entry_ns;
	__sync_fetch_and_add(&thread->process->cost_ns[family], ns * RUNS_PER_TIMED_RUN);
}

/* Declares the struct thread of a program. Its run, from watched() on, counts as overhead. */
#define THREAD(name) struct thread name __attribute__((cleanup(end_run))) = {}

static __always_inline struct control *get_control(void)
{
	uint32_t zero = 0;

	return bpf_map_lookup_elem(&control, &zero);
}

struct id_search {
	void *numbers;
	uint32_t namespace, id;
};

static long check_level(uint32_t level, struct id_search *search)
{
	struct upid *number = search->numbers + level * bpf_core_type_size(struct upid);

	if (BPF_CORE_READ(number, ns, ns.inum) != search->namespace)
		return 0;
	search->id = BPF_CORE_READ(number, nr);
	return 1;
}

/* Of a struct pid; 0 where the namespace cannot see it. Global, so that it is verified once. */
GLOBAL_FUNCTION int id_in_namespace(uint64_t address, uint32_t namespace)
{
	struct pid *pid = (struct pid *)address;
	struct id_search search = { __builtin_preserve_access_index(&pid->numbers), namespace };

	bpf_loop(BPF_CORE_READ(pid, level) + 1, check_level, &search, 0);
	return search.id;
}

static __always_inline uint32_t task_pid(const struct control *control, struct task_struct *task)
{
	if (!control->pid_namespace)
		return task->tgid;
	return id_in_namespace((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid),
			       control->pid_namespace);
}

static __always_inline uint32_t task_tid(const struct control *control, struct task_struct *task)
{
	if (!control->pid_namespace)
		return task->pid;
	return id_in_namespace((uint64_t)BPF_CORE_READ(task, thread_pid), control->pid_namespace);
}

static __always_inline bool watched_task(struct task_struct *task, struct thread *thread)
{
	struct control *control = get_control();

	if (!control || control->paused)
		return false;
	thread->control = control;
	thread->pid = task_pid(control, task);
	thread->process = bpf_map_lookup_elem(&processes, &thread->pid);
	if (!thread->process || !thread->process->active ||
	    thread->process->shed >> this_family & 1)
		return false;
	/* With a constant 0 the verifier would check the whole program twice. */
	thread->timed_from =
		bpf_get_prandom_u32() % RUNS_PER_TIMED_RUN ? control->zero : bpf_ktime_get_ns();
	thread->entry_ns = TRACEPOINT_ENTRY_NS;
	thread->tid = task_tid(control, task);
	return true;
}

/* Fills in `thread` if the current one is watched. */
static __always_inline bool watched(struct thread *thread)
{
	return watched_task(bpf_get_current_task_btf(), thread);
}

/* As watched_task(), but also before counting has begun, and once it has ended. */
static __always_inline bool known_task(struct task_struct *task, struct thread *thread)
{
	struct control *control = get_control();

	if (!control)
		return false;
	thread->control = control;
	thread->pid = task_pid(control, task);
	thread->tid = task_tid(control, task);
	thread->process = bpf_map_lookup_elem(&processes, &thread->pid);
	return thread->process;
}

/* NULL where it has none yet. */
static __always_inline struct thread_state *state_of(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, 0);
}

/* The current thread's. NULL when memory ran out. */
static __always_inline struct thread_state *thread_state(void)
{
	return bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL,
				    BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/*
 * No system call marks the end of a handler. But it runs below libuv's poll, whose frame is 12 KB,
 * and the timers and immediates that follow it run above.
 */
static __always_inline uint64_t current_route(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *state = bpf_task_storage_get(&threads, task, NULL, 0);
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);

	return state && state->route && PT_REGS_SP_CORE(regs) < state->route_sp ? state->route : 0;
}

/* `reason` indexes the family's drop_reasons. Both must be constants. */
static __always_inline void count_drop(const struct thread *thread, enum family_id family,
				       int reason)
{
	__sync_fetch_and_add(&thread->process->drops[family][reason], 1);
}

/* The same for code that has no struct thread. */
GLOBAL_FUNCTION int count_drops_of(uint32_t pid, uint32_t family, uint32_t reason, uint32_t count)
{
	struct process_state *process = bpf_map_lookup_elem(&processes, &pid);

	if (process)
		__sync_fetch_and_add(&process->drops[at_most(family, FAMILY_COUNT - 1)]
						    [at_most(reason, MAX_DROP_REASONS - 1)],
				     count);
	return 0;
}

static __always_inline struct record record_of(const struct thread *thread, enum family_id family,
					       uint16_t type, uint64_t time)
{
	return (struct record){ family, type, thread->pid, thread->tid, 0, time };
}

/* User space reads the ring on a timer, and is woken early only when the ring is filling up. */
static __always_inline bool try_send(const struct control *control, void *record, uint64_t size)
{
	bool filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= control->wake_at_bytes;

	return !bpf_ringbuf_output(&ring, record, size,
				   filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* `record` starts with a struct record. A full ring is counted. */
static __always_inline bool send(const struct thread *thread, void *record, uint64_t size)
{
	if (try_send(thread->control, record, size))
		return true;
	count_drop(thread, FAMILY_CORE, DROP_RING_FULL);
	return false;
}

static __always_inline bool wants_line(const volatile struct event_config *event,
				       uint64_t duration_ns)
{
	return event->lines && duration_ns >= event->min_ns;
}
