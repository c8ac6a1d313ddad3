/* The three views of a call that has ended: its histogram, its stack and its line. */
#pragma once

#include "call.h"
#include "lib/hook.bpf.h"
#include "lib/tally.bpf.h"

const volatile struct event_config call_events[MAX_SLOTS];
/* Of any of this object's events. Without it the stack walk is dead code, and is not verified. */
const volatile bool takes_stacks;

/* The code that made a call, or asked the thread pool for it. */
struct asker {
	uint64_t stack, route;
	uint32_t tid; /* 0 where there is none */
};

struct open_call {
	uint64_t start;
	struct asker asker;
};

struct call_thread {
	struct asker job_asker; /* while a pool thread runs a job */
	uint32_t job_budget;	/* of the hooks that would see it end */
	struct call_line line;	/* too big for the stack, which the walk needs */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct call_thread);
} call_threads SEC(".maps");

#define OPEN_CALLS(value_type)                                                                     \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_HASH);                                                   \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                              \
		__uint(max_entries, MAX_OPEN_CALLS);                                               \
		__type(key, struct open_call_key);                                                 \
		__type(value, value_type);                                                         \
	}

#define THREAD_STORAGE(value_type)                                                                 \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_TASK_STORAGE);                                           \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                              \
		__type(key, int);                                                                  \
		__type(value, value_type);                                                         \
	}

/* What libuv was asked to do and has not begun, by its uv_fs_t or struct uv__work. */
OPEN_CALLS(struct open_call) queued_jobs SEC(".maps");

/* The current thread's entry in a THREAD_STORAGE. NULL when memory ran out. */
static __always_inline void *own_storage(void *map)
{
	return bpf_task_storage_get(map, bpf_get_current_task_btf(), NULL,
				    BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* The same, or NULL where it has none yet. */
static __always_inline void *existing_storage(void *map)
{
	return bpf_task_storage_get(map, bpf_get_current_task_btf(), NULL, 0);
}

static __always_inline const volatile struct event_config *call_event(uint64_t slot)
{
	__asm__ volatile("" : "+r"(slot));
	return &call_events[slot % MAX_SLOTS];
}

/* False unless this thread is running a job whose asker is known. */
static __always_inline bool job_asker(struct asker *asker)
{
	struct call_thread *own = existing_storage(&call_threads);
	struct hook_budget *budget;

	if (!own || !own->job_asker.tid)
		return false;
	budget = bpf_map_lookup_elem(&hook_budgets, &own->job_budget);
	if (!budget || budget->is_spent)
		return false;
	*asker = own->job_asker;
	return true;
}

/* From a uprobe. */
static __always_inline void ask_here(void *ctx, const struct thread *thread, struct asker *asker)
{
	asker->tid = thread->tid;
	asker->route = current_route();
	asker->stack = takes_stacks ? hook_stack(ctx, thread) : 0;
}

static __always_inline void count_call(const struct thread *thread, enum family_id family,
				       uint64_t slot, uint64_t name, uint64_t duration_ns)
{
	tally_duration(thread, TALLY_KEY(thread, family, TALLY_CALL, slot, name), duration_ns);
}

static __always_inline void count_error(const struct thread *thread, enum family_id family,
					uint64_t slot, uint64_t name, int64_t code)
{
	tally(thread, TALLY_KEY(thread, family, TALLY_CALL_ERROR, slot, name, code), 1);
}

static __always_inline bool wants_stack(uint64_t slot, uint64_t duration_ns)
{
	return takes_stacks && call_event(slot)->stacks && duration_ns >= call_event(slot)->min_ns;
}

/* Under the asker's thread, whose stack it is. */
static __always_inline void count_asker(const struct thread *thread, uint64_t slot,
					const struct asker *asker)
{
	struct thread asking = *thread;

	asking.tid = asker->tid;
	tally_stack(&asking, slot, asker->stack, asker->route, 1);
}

/* Fills in the head of `line`. Returns whether that is to be sent. */
static __always_inline bool begin_line(const struct thread *thread, enum family_id family,
				       uint64_t slot, const struct open_call *call,
				       uint64_t duration_ns, struct line_record *line)
{
	if (!wants_line(call_event(slot), duration_ns))
		return false;
	line->record = record_of(thread, family, 0, call->start);
	line->duration_ns = duration_ns;
	line->stack = wants_stack(slot, duration_ns) ? call->asker.stack : 0;
	line->slot = slot;
	return true;
}

/* Counts the stack, and does as begin_line(). */
static __always_inline bool end_call(const struct thread *thread, enum family_id family,
				     uint64_t slot, const struct open_call *call,
				     uint64_t duration_ns, struct line_record *line)
{
	if (wants_stack(slot, duration_ns))
		count_asker(thread, slot, &call->asker);
	return begin_line(thread, family, slot, call, duration_ns, line);
}

/* Without the room for its text, if it has none. */
static __always_inline void send_call(const struct thread *thread, struct call_line *line)
{
	send(thread, line, line->text[0] ? sizeof(*line) : offsetof(struct call_line, text) + 1);
}
