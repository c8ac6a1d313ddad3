/* Event loops and their stalls. bpf/stall.bpf.c measures them, and loop.c follows each. */
#include <bpf/bpf.h>

#include "events/stall/loop.h"
#include "events/thread_visit.h"

#include "stall.skel.h"

_Static_assert(FAMILY_SOCKET < FAMILY_STALL, "stall_start() must know whether sockets started");

struct stall_state {
	struct stall_bpf *skeleton;
};

struct stall_tracee {
	struct table loops;		/* of struct loop */
	struct thread_visit inspection; /* each loop answers with a RECORD_LOOP_STATUS */
	uint64_t inspected_at, cpu_ns;	/* the time, and the process's CPU time, just before it */
	uint64_t stopped_at;
};

static struct stall_bpf *skeleton_of(const struct session *session)
{
	return ((struct stall_state *)session->states[FAMILY_STALL])->skeleton;
}

static int stall_open(struct session *session, struct bpf_object_skeleton **skeleton,
		      struct error *error)
{
	struct stall_state *state = session->states[FAMILY_STALL];

	state->skeleton = stall_bpf__open_opts(session_open_options(session));
	if (!state->skeleton)
		return fail_no_memory(error);
	state->skeleton->rodata->stall_ns = session->options.stall_ns;
	bpf_program__set_autoattach(state->skeleton->progs.inspect, false);
	bpf_program__set_autoattach(state->skeleton->progs.on_loop_call, false);
	*skeleton = state->skeleton->skeleton;
	return 0;
}

/* Behind the socket family's program, if that is on the tracepoint already. */
static int stall_start(struct session *session, struct error *error)
{
	const struct bpf_map *next = session_map(session, "after_poll");
	struct stall_bpf *skeleton = skeleton_of(session);
	int program = bpf_program__fd(skeleton->progs.on_loop_call);

	if (next && !bpf_map_update_elem(bpf_map__fd(next), &(uint32_t){ 0 }, &program, BPF_ANY))
		return 0;
	skeleton->links.on_loop_call = bpf_program__attach(skeleton->progs.on_loop_call);
	if (!skeleton->links.on_loop_call)
		return fail(error, -errno, "cannot attach to the tracepoint sys_exit: %m");
	return 0;
}

static void stall_close(struct session *session)
{
	stall_bpf__destroy(skeleton_of(session));
}

static int stall_attach(struct tracee *tracee, struct error *error)
{
	struct stall_tracee *stall = tracee->states[FAMILY_STALL];
	int result = thread_visit_open(&stall->inspection, tracee,
				       skeleton_of(tracee->session)->progs.inspect, error);

	stall->loops = TABLE_OF(struct loop, tid);
	if (!result)
		tracee_set_hook_up(tracee, session_event(tracee->session, EVENT_STALL),
				   "tracepoint:sys_exit", true);
	return result;
}

static void stall_begin(struct tracee *tracee)
{
	struct stall_tracee *stall = tracee->states[FAMILY_STALL];
	struct stall_bpf *skeleton = skeleton_of(tracee->session);

	skeleton->bss->starts_afresh = true;
	thread_visit_run(&stall->inspection, tracee);
	skeleton->bss->starts_afresh = false;
}

static void stall_stop(struct tracee *tracee)
{
	struct stall_tracee *stall = tracee->states[FAMILY_STALL];

	stall->stopped_at = clock_monotonic();
	thread_visit_run(&stall->inspection, tracee);
}

static void stall_detach(struct tracee *tracee)
{
	struct stall_tracee *stall = tracee->states[FAMILY_STALL];

	table_for_each(struct loop, loop, &stall->loops)
		loop_close(loop, tracee);
	table_free(&stall->loops);
	thread_visit_close(&stall->inspection);
}

static struct loop *find_loop(const struct tracee *tracee, uint32_t tid)
{
	const struct stall_tracee *stall = tracee->states[FAMILY_STALL];

	return table_find(&stall->loops, &tid);
}

static void on_report(struct tracee *tracee, const struct loop_record *report)
{
	struct stall_tracee *stall = tracee->states[FAMILY_STALL];
	const struct record *record = &report->record;
	struct loop *loop = find_loop(tracee, record->tid);
	uint64_t due = report->stretch.start + ONGOING_AFTER;

	if (!loop) {
		loop = table_get(&stall->loops, &record->tid);
		if (!loop) {
			tracee_count_drops(tracee, "loop_no_memory", 1);
			return;
		}
		loop_init(loop, record->tid);
	}
	loop_add_report(loop, tracee, report,
			stall->stopped_at && record->time >= stall->stopped_at);

	if (record->type == RECORD_LOOP_GONE) {
		loop_set_gauges(loop, tracee, record->time);
		loop_close(loop, tracee);
		table_remove(&stall->loops, loop);
	} else if (record->type == RECORD_LOOP_STATUS && due > record->time &&
		   due < record->time + ONGOING_AFTER - POLL_INTERVAL) {
		/* It has been busy for a while: look again just when that would be news. */
		stall->inspection.due = MIN(stall->inspection.due, due);
	}
}

static void stall_on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	struct loop *loop = find_loop(tracee, record->tid);

	switch (record->type) {
	case RECORD_LOOP_WAIT:
		if (loop && size >= sizeof(struct wait_record))
			loop_add_sighting(loop, tracee,
					  &((const struct wait_record *)record)->wait);
		break;
	case RECORD_DELAYED:
		if (loop && size >= sizeof(struct delayed_record))
			loop_add_request(loop, tracee, (const struct delayed_record *)record);
		break;
	default:
		if (size >= sizeof(struct loop_record))
			on_report(tracee, (const struct loop_record *)record);
	}
}

static void stall_on_tick(struct tracee *tracee, const struct tick_record *tick)
{
	struct loop *loop = find_loop(tracee, tick->record.tid);

	if (loop && loop_role(tracee, loop->tid))
		loop_add_sighting(loop, tracee,
				  &(struct loop_wait){ tick->record.time, .stack = tick->stack,
						       .route = tick->route,
						       .receivers = tick->receivers });
}

static void stall_on_tally(struct tracee *tracee, const struct tally_key *key,
			   const struct tally *tally)
{
	const char *role = loop_role(tracee, key->labels[0]);

	if (role)
		tracee_observe(tracee, SERIES(METRIC_LOOP_BLOCK, tracee->service, role), key,
			       tally);
}

static bool were_all_asleep(struct tracee *tracee)
{
	const struct stall_tracee *stall = tracee->states[FAMILY_STALL];

	table_for_each(struct loop, loop, &stall->loops)
		if (!loop_was_asleep(loop, stall->inspected_at) && loop_role(tracee, loop->tid))
			return false;
	return stall->loops.count;
}

/* A sleeping loop changes only when its process runs, which is far cheaper to ask. */
static void inspect(struct tracee *tracee, uint64_t now)
{
	struct stall_tracee *stall = tracee->states[FAMILY_STALL];
	uint64_t cpu_ns = tracee->is_dormant ? tracee->cpu_ns : clock_process_cpu(tracee->pid);

	if (!cpu_ns || cpu_ns != stall->cpu_ns || !were_all_asleep(tracee)) {
		stall->inspected_at = now;
		stall->cpu_ns = cpu_ns;
		thread_visit_run(&stall->inspection, tracee);
		return;
	}
	table_for_each(struct loop, loop, &stall->loops)
		if (loop_was_asleep(loop, stall->inspected_at))
			loop_sleep_until(loop, now);
	/* A little early, for a process that is itself polled only once a second. */
	stall->inspection.due = now + SECOND - POLL_INTERVAL / 2;
}

static void tell_of_parking(struct tracee *tracee, const struct loop *loop)
{
	struct stall_tracee *stall = tracee->states[FAMILY_STALL];
	struct stall_bpf *skeleton = skeleton_of(tracee->session);

	skeleton->bss->parking_tid = loop->tid;
	thread_visit_run(&stall->inspection, tracee);
	skeleton->bss->parking_tid = 0;
}

static void stall_on_poll(struct tracee *tracee, uint64_t now)
{
	struct stall_tracee *stall = tracee->states[FAMILY_STALL];

	if (now >= stall->inspection.due)
		inspect(tracee, now);
	table_for_each(struct loop, loop, &stall->loops) {
		if (loop_should_park(loop))
			tell_of_parking(tracee, loop);
		loop_release_stalls(loop, tracee, now);
	}
}

static void stall_on_flush(struct tracee *tracee, uint64_t now)
{
	struct stall_tracee *stall = tracee->states[FAMILY_STALL];

	table_for_each(struct loop, loop, &stall->loops) {
		if (stall->stopped_at)
			loop_release_stalls(loop, tracee, UINT64_MAX);
		loop_set_gauges(loop, tracee, now);
		tracee->is_waiting |= loop->latest.stretch.start && loop_role(tracee, loop->tid);
	}
}

static void stall_on_take(struct tracee *tracee, uint64_t now)
{
	const struct stall_tracee *stall = tracee->states[FAMILY_STALL];

	if (tracee->session->options.repeats_stalls && !stall->stopped_at)
		table_for_each(const struct loop, loop, &stall->loops)
			loop_repeat_stall(loop, tracee, now);
}

const struct family stall_family = {
	.id = FAMILY_STALL,
	.name = "stall",
	.events = EVENT_BIT(EVENT_STALL),
	.hooks = "tracepoints on epoll calls and sched_switch, and a task iterator",
	.drop_reasons = { [DROP_LOOP_NO_MEMORY] = "loop_no_memory" },
	.state_size = sizeof(struct stall_state),
	.tracee_state_size = sizeof(struct stall_tracee),
	.open = stall_open,
	.start = stall_start,
	.close = stall_close,
	.attach = stall_attach,
	.begin = stall_begin,
	.stop = stall_stop,
	.detach = stall_detach,
	.on_record = stall_on_record,
	.on_tally = stall_on_tally,
	.on_tick = stall_on_tick,
	.on_poll = stall_on_poll,
	.on_flush = stall_on_flush,
	.on_take = stall_on_take,
};
