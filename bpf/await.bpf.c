/*
 * The wall-clock time of requests, by the await at which it passed.
 *
 * V8 notes each microtask in the isolate just before it runs, and clears that when none is left. A
 * hardware watchpoint on that word runs this program. If the task resumes a request, then the time
 * since that request last ran has passed at the awaits on the task's chain.
 */
#include "await.h"
#include "db.h"
#include "lib/allowance.bpf.h"
#include "lib/stack.bpf.h"
#include "lib/tally.bpf.h"

/* In a virtual machine, where a debug exception leaves the guest. */
#define WATCHPOINT_TRAP_NS 5000
/* A task's last moment starts what is awaited next, and counts with that wait. */
#define CALL_SETUP_NS 1000000
#define TRACKED_REQUESTS 16384
#define NO_SLOT TRACKED_REQUESTS

const volatile struct event_config await_event;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_UNWIND_PROCESSES);
	__type(key, uint32_t);
	__type(value, struct await_window);
} await_windows SEC(".maps");

/* The latest request to run, of the connections that share a slot. */
struct request_slot {
	uint64_t connection; /* a thread and a descriptor */
	uint64_t ran_until;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, TRACKED_REQUESTS);
	__type(key, uint32_t);
	__type(value, struct request_slot);
} awaiting_requests SEC(".maps");

/* V8 runs microtasks until there are none: a drain. */
struct drain {
	uint64_t window;	  /* when that opened */
	struct tally_key running; /* of the task, if `slot` has its request */
	uint64_t older_left;	  /* tasks that were queued before it began, and are still to run */
	uint64_t began_at;	  /* 0 between drains */
	uint32_t slot;		  /* of the request whose task is running */
	bool has_run_request;
	bool is_task_new; /* the one that is about to run was queued by an earlier one */
	/* A generation is the tasks that were in the queue when the one before it had run. */
	uint64_t generation_left;
	uint64_t woken_by; /* the latest read of a database's replies that a task was found for */
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct drain);
} drains SEC(".maps");

struct microtask_queue {
	uint64_t vtable, size, capacity, start, ring;
};

/* How many wait behind `task`. The loop has its queue in the first register, which is checked. */
static __always_inline uint64_t queued_behind(struct walk *walk, uint64_t task)
{
	struct microtask_queue queue;

	read_user(NULL, &queue, sizeof(queue), walk->at.numbered[0]);
	if (v8_load_word(&walk->chain.reader,
			 queue.ring + ((queue.start - 1) & (queue.capacity - 1)) * WORD) != task)
		return UINT64_MAX;
	return queue.size;
}

static __always_inline void end_task(const struct thread *thread, struct drain *drain, uint64_t now)
{
	uint32_t slot = drain->slot;
	struct request_slot *request = bpf_map_lookup_elem(&awaiting_requests, &slot);

	drain->slot = NO_SLOT;
	if (!request || now < request->ran_until + CALL_SETUP_NS)
		return;
	tally(thread, &drain->running, now - CALL_SETUP_NS - request->ran_until);
	request->ran_until = now - CALL_SETUP_NS;
}

/* The one that is about to run, or 0 where the drain is over. */
GLOBAL_FUNCTION uint64_t await_next_task(struct walk *walk, struct drain *drain)
{
	uint64_t task;
	uint32_t type;

	if (!walk || !drain)
		return 0;
	note_root(walk, walk->at.v8_root);
	task = unwind_current_microtask(walk);
	type = v8_type_of(&walk->chain.reader, task);
	/* The five kinds of microtask are numbered in a row. */
	if (type < walk->chain.reader.layout.awaits.type.fulfil_task ||
	    type > walk->chain.reader.layout.awaits.type.thenable_task) {
		drain->began_at = drain->generation_left = 0;
		drain->has_run_request = false;
		return 0;
	}
	drain->is_task_new = drain->began_at && !drain->older_left;
	if (!drain->began_at)
		drain->older_left = queued_behind(walk, task);
	else if (drain->older_left)
		drain->older_left--;
	drain->began_at = drain->began_at ?: walk->stack.record.time;
	return task;
}

/* Notes that walk->request runs now. Returns since when it has waited, or 0 where that is lost. */
GLOBAL_FUNCTION uint64_t await_resume(struct walk *walk, struct drain *drain, uint32_t descriptor)
{
	struct request_slot *slot, before;
	uint32_t index;

	if (!walk || !drain)
		return 0;
	index = ((walk->stack.record.tid * GOLDEN_RATIO >> 32) + descriptor) % TRACKED_REQUESTS;
	slot = bpf_map_lookup_elem(&awaiting_requests, &index);
	if (!slot)
		return 0;
	before = *slot;
	slot->connection = (uint64_t)walk->stack.record.tid << 32 | descriptor;
	slot->ran_until = walk->stack.record.time;
	drain->slot = index;
	if (before.ran_until < walk->request.read)
		return walk->request.read;
	return before.connection == slot->connection ? before.ran_until : 0;
}

/*
 * The awaiting functions. Outside them are the native frames that show what ended the wait, unless
 * that was a request: another one, or this one, in which a function has returned to the next.
 */
static __always_inline uint64_t take_stack(struct walk *walk, bool follows_request)
{
	if (follows_request) {
		begin_walk(walk, bpf_get_current_task_btf());
		walk->is_whole = true;
	} else {
		unwind_current(walk);
	}
	walk->chain.starts_with_resumed = false;
	unwind_add_awaiters(walk);
	return unwind_publish(walk);
}

static __always_inline void count_wait(struct walk *walk, const struct thread *thread,
				       struct drain *drain, uint64_t since)
{
	bool has_just_run = since >= drain->began_at;
	bool was_handed_over = !has_just_run && drain->is_task_new && drain->has_run_request;
	uint64_t flags = (walk->chain.starts_with_resumed ? AWAIT_RESUMED : 0) |
			 (was_handed_over ? AWAIT_HANDED_OVER : 0) |
			 (since == walk->request.read ? AWAIT_FIRST : 0);
	uint64_t now = walk->stack.record.time,
		 stack = take_stack(walk, has_just_run || was_handed_over);
	struct tally_key *key = &drain->running;

	*key = *TALLY_KEY(thread, FAMILY_AWAIT, TALLY_WAIT, stack, walk->request.route,
			  thread->tid | flags);
	if (since < drain->window) {
		key->type = TALLY_CUT_AGE;
		tally(thread, key, now - since);
		key->type = TALLY_CUT_WAIT;
		since = drain->window;
	}
	tally(thread, key, now - since);
	key->type = TALLY_RUN;
	if (wants_line(&await_event, now - since) && !has_just_run) {
		struct await_line line = {};

		line.line = (struct line_record){ record_of(thread, FAMILY_AWAIT, RECORD_AWAIT_LINE,
							    since),
						  now - since, stack, await_event.slot };
		line.route = walk->request.route;
		line.was_handed_over = was_handed_over;
		send(thread, &line, sizeof(line));
	}
}

/*
 * A driver settles one promise for each reply, in their order. So the first generation of tasks
 * that has any awaiter is those who asked, and user space pairs the two. Returns the time of the
 * read whose askers are being looked for, or 0.
 */
GLOBAL_FUNCTION uint64_t await_replies_read(struct walk *walk, struct drain *drain, uint64_t task)
{
	struct thread_state *state = state_of(bpf_get_current_task_btf());

	if (!walk || !drain || !state || !state->db_read_at || walk->at.sp >= state->db_read_sp)
		return 0;
	if (drain->generation_left) {
		drain->generation_left--;
		return state->db_read_at;
	}
	if (drain->woken_by == state->db_read_at)
		return state->db_read_at = 0;
	drain->generation_left = queued_behind(walk, task);
	return state->db_read_at;
}

GLOBAL_FUNCTION int await_send_wake(struct walk *walk, uint64_t read_at, int has_request)
{
	const struct control *control = get_control();
	struct db_wake_record wake = { .read_at = read_at };

	if (!walk || !control)
		return 0;
	wake.record = walk->stack.record;
	wake.record.family = FAMILY_DB;
	wake.record.type = RECORD_DB_WAKE;
	if (has_request) {
		wake.route = walk->request.route;
		wake.request = walk->request.start;
	}
	wake.stack = take_stack(walk, true);
	if (!try_send(control, &wake, sizeof(wake)))
		count_drops_of(wake.record.pid, FAMILY_CORE, DROP_RING_FULL, 1);
	return 0;
}

static __always_inline void follow(struct walk *walk, const struct thread *thread,
				   struct drain *drain)
{
	const struct unwind_process *process = process_of(walk);
	uint64_t now = walk->stack.record.time, task, since, read_at;
	int descriptor;

	copy_registers(&walk->at, (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	/* The collector writes to that word too, when it moves the task. */
	if (!process || unwind_locate(process, walk->at.pc, &walk->found) != CODE_MICROTASK_LOOP)
		return;
	end_task(thread, drain, now);
	task = await_next_task(walk, drain);
	if (!task)
		return;
	read_at = await_replies_read(walk, drain, task);
	/* A tracer observes the promise of every call, and would hide the line of every wait. */
	walk->chain.names_past_forks = true;
	descriptor = follow_microtask(walk, thread, task);
	if (descriptor >= 0) {
		since = await_resume(walk, drain, descriptor);
		if (!since)
			count_drop(thread, FAMILY_AWAIT, DROP_AWAIT_UNTRACKED);
		count_wait(walk, thread, drain, since && since < now ? since : now);
		drain->has_run_request = true;
	}
	if (read_at && (descriptor >= 0 || walk->chain.frame_count)) {
		drain->woken_by = read_at;
		await_send_wake(walk, read_at, descriptor >= 0);
	}
}

SEC("perf_event")
int on_microtask(void *ctx)
{
	uint64_t start = bpf_ktime_get_ns(), end;
	struct await_window *window;
	struct drain *drain;
	struct walk *walk;
	THREAD(thread);

	if (!watched(&thread))
		return 0;
	thread.entry_ns = WATCHPOINT_TRAP_NS;
	window = bpf_map_lookup_elem(&await_windows, &thread.pid);
	drain = bpf_task_storage_get(&drains, bpf_get_current_task_btf(), NULL,
				     BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!window || !drain || window->allowance.is_overdrawn)
		return 0;
	if (drain->window != window->opened_at)
		*drain = (struct drain){ window->opened_at, .slot = NO_SLOT };
	walk = take_walk(&thread);
	if (walk) {
		follow(walk, &thread, drain);
		release_walk(walk);
	}
	end = bpf_ktime_get_ns();
	allowance_charge(&window->allowance, &thread,
			 record_of(&thread, FAMILY_AWAIT, RECORD_AWAITS_OVERDRAWN, end),
			 WATCHPOINT_TRAP_NS + (end - start < LONGEST_RUN_NS ? end - start : 0));
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
