/* Where threads sleep. bpf/offcpu.bpf.c does the counting. */
#include "offcpu.h"
#include "events/thread_visit.h"

#include "offcpu.skel.h"

struct offcpu_state {
	struct offcpu_bpf *skeleton;
};

static struct offcpu_bpf *skeleton_of(const struct session *session)
{
	return ((struct offcpu_state *)session->states[FAMILY_OFFCPU])->skeleton;
}

static int offcpu_open(struct session *session, struct bpf_object_skeleton **skeleton,
		       struct error *error)
{
	struct offcpu_state *state = session->states[FAMILY_OFFCPU];

	state->skeleton = offcpu_bpf__open_opts(session_open_options(session));
	if (!state->skeleton)
		return fail_no_memory(error);
	state->skeleton->rodata->offcpu_event = session_event_config(session, EVENT_OFFCPU);
	bpf_program__set_autoattach(state->skeleton->progs.inspect, false);
	*skeleton = state->skeleton->skeleton;
	return 0;
}

static void offcpu_close(struct session *session)
{
	offcpu_bpf__destroy(skeleton_of(session));
}

static int offcpu_attach(struct tracee *tracee, struct error *error)
{
	int result = thread_visit_open(tracee->states[FAMILY_OFFCPU], tracee,
				       skeleton_of(tracee->session)->progs.inspect, error);

	if (!result)
		tracee_set_hook_up(tracee, session_event(tracee->session, EVENT_OFFCPU),
				   "tracepoint:sched_switch", true);
	return result;
}

static void offcpu_detach(struct tracee *tracee)
{
	thread_visit_close(tracee->states[FAMILY_OFFCPU]);
}

static void offcpu_begin(struct tracee *tracee)
{
	struct offcpu_bpf *skeleton = skeleton_of(tracee->session);

	skeleton->bss->starts_afresh = true;
	thread_visit_run(tracee->states[FAMILY_OFFCPU], tracee);
	skeleton->bss->starts_afresh = false;
}

static void offcpu_stop(struct tracee *tracee)
{
	thread_visit_run(tracee->states[FAMILY_OFFCPU], tracee);
}

static void offcpu_on_poll(struct tracee *tracee, uint64_t now)
{
	thread_visit_run_if_due(tracee->states[FAMILY_OFFCPU], tracee, now);
}

static void offcpu_on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	if (size >= sizeof(struct line_record))
		tracee_add_line(tracee, (const struct line_record *)record,
				&TEXT_FIELD("thread", tracee_thread_role(tracee, record->tid)), 1);
}

static void offcpu_on_tally(struct tracee *tracee, const struct tally_key *key,
			    const struct tally *tally)
{
	tracee_observe(tracee,
		       SERIES(METRIC_EVENT_DURATION, tracee->service, "offcpu",
			      tracee_thread_role(tracee, key->labels[0])),
		       key, tally);
}

const struct family offcpu_family = {
	.id = FAMILY_OFFCPU,
	.name = "offcpu",
	.events = EVENT_BIT(EVENT_OFFCPU),
	.hooks = "the sched_switch tracepoint, and a task iterator",
	.drop_reasons = {
		[DROP_SLEEP_TOO_FREQUENT] = "offcpu_too_frequent",
		[DROP_SLEEP_NO_MEMORY] = "offcpu_no_memory",
	},
	.state_size = sizeof(struct offcpu_state),
	.tracee_state_size = sizeof(struct thread_visit),
	.open = offcpu_open,
	.close = offcpu_close,
	.attach = offcpu_attach,
	.begin = offcpu_begin,
	.stop = offcpu_stop,
	.detach = offcpu_detach,
	.on_record = offcpu_on_record,
	.on_tally = offcpu_on_tally,
	.on_poll = offcpu_on_poll,
};
