/* CPU throttling, waits for a CPU and a full output, from bpf/vitals.bpf.c. It has no events. */
#include "vitals.h"
#include "events/thread_visit.h"

#include "vitals.skel.h"

struct vitals_state {
	struct vitals_bpf *skeleton;
};

struct vitals_tracee {
	struct thread_visit visit;
	uint64_t cpu_ns; /* the process's, at the latest visit */
	struct vitals_record latest;
	double quota_cores; /* of the quota that binds it; 0 for none */
};

static const char *const stream_names[OUTPUT_STREAM_COUNT] = { "stdout", "stderr" };

static struct vitals_bpf *skeleton_of(const struct session *session)
{
	return ((struct vitals_state *)session->states[FAMILY_VITALS])->skeleton;
}

static int vitals_open(struct session *session, struct bpf_object_skeleton **skeleton,
		       struct error *error)
{
	struct vitals_state *state = session->states[FAMILY_VITALS];

	state->skeleton = vitals_bpf__open_opts(session_open_options(session));
	if (!state->skeleton)
		return fail_no_memory(error);
	bpf_program__set_autoattach(state->skeleton->progs.read_vitals, false);
	*skeleton = state->skeleton->skeleton;
	return 0;
}

static void vitals_close(struct session *session)
{
	vitals_bpf__destroy(skeleton_of(session));
}

static int vitals_attach(struct tracee *tracee, struct error *error)
{
	struct vitals_tracee *vitals = tracee->states[FAMILY_VITALS];

	return thread_visit_open(&vitals->visit, tracee,
				 skeleton_of(tracee->session)->progs.read_vitals, error);
}

static void vitals_detach(struct tracee *tracee)
{
	thread_visit_close(&((struct vitals_tracee *)tracee->states[FAMILY_VITALS])->visit);
}

static void look(struct tracee *tracee)
{
	struct vitals_tracee *vitals = tracee->states[FAMILY_VITALS];

	vitals->cpu_ns = tracee->cpu_ns;
	thread_visit_run(&vitals->visit, tracee);
}

static void vitals_on_poll(struct tracee *tracee, uint64_t now)
{
	const struct vitals_tracee *vitals = tracee->states[FAMILY_VITALS];
	const bool *is_full = vitals->latest.is_full;

	/* Nothing can have held back a process that has not run and has nothing to write. */
	if (now >= vitals->visit.due &&
	    (tracee->cpu_ns != vitals->cpu_ns || is_full[OUTPUT_STDOUT] || is_full[OUTPUT_STDERR]))
		look(tracee);
}

/* What has been added to its counts since `before`; nothing where the process has just joined it.
 */
static struct quota since(struct quota quota, const struct vitals_record *before)
{
	struct quota earlier = quota;

	array_for_each(known, before->quotas)
		if (known->cgroup == quota.cgroup)
			earlier = *known;
	quota.periods -= earlier.periods;
	quota.throttled_periods -= earlier.throttled_periods;
	return quota;
}

static double cores(const struct quota *quota)
{
	return quota->period_ns ? (double)quota->quota_ns / (double)quota->period_ns : 0;
}

/* A pod's quota may run out while its container's does not. */
static bool binds_more(const struct quota *quota, const struct quota *other)
{
	if (quota->throttled_periods != other->throttled_periods)
		return quota->throttled_periods > other->throttled_periods;
	return !other->cgroup || cores(quota) < cores(other);
}

static void count_throttling(struct tracee *tracee, const struct vitals_record *now)
{
	struct vitals_tracee *vitals = tracee->states[FAMILY_VITALS];
	struct quota binding = {};

	array_for_each(quota, now->quotas) {
		struct quota change = since(*quota, &vitals->latest);

		if (quota->cgroup && binds_more(&change, &binding))
			binding = change;
	}
	vitals->quota_cores = cores(&binding);
	if (!binding.cgroup)
		return;
	tracee_add(tracee, SERIES(METRIC_CPU_PERIODS, tracee->service, tracee->pid_label),
		   binding.periods);
	tracee_add(tracee, SERIES(METRIC_CPU_THROTTLED_PERIODS, tracee->service, tracee->pid_label),
		   binding.throttled_periods);
}

static void vitals_on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	struct vitals_tracee *vitals = tracee->states[FAMILY_VITALS];
	const struct vitals_record *now = (const void *)record, *before = &vitals->latest;

	if (size < sizeof(*now))
		return;
	count_throttling(tracee, now);
	if (before->record.time && now->queued_ns)
		tracee_add(tracee, SERIES(METRIC_CPU_WAIT, tracee->service, tracee->pid_label),
			   to_seconds(now->queued_ns - before->queued_ns));
	for (enum output_stream stream = 0; stream < OUTPUT_STREAM_COUNT; stream++) {
		bool stayed_full = before->is_full[stream] && now->is_full[stream];

		tracee_add(tracee,
			   SERIES(METRIC_OUTPUT_FULL, tracee->service, tracee->pid_label,
				  stream_names[stream]),
			   stayed_full ? to_seconds(record->time - before->record.time) : 0);
	}
	vitals->latest = *now;
}

static void vitals_on_flush(struct tracee *tracee, uint64_t now)
{
	const struct vitals_tracee *vitals = tracee->states[FAMILY_VITALS];

	(void)now;
	array_for_each(is_full, vitals->latest.is_full)
		tracee->is_waiting |= *is_full;
	if (vitals->quota_cores > 0)
		tracee_set(tracee, SERIES(METRIC_CPU_QUOTA, tracee->service, tracee->pid_label),
			   vitals->quota_cores);
}

const struct family vitals_family = {
	.id = FAMILY_VITALS,
	.name = "vitals",
	.events = ALL_EVENTS,
	.hooks = "a task iterator",
	.state_size = sizeof(struct vitals_state),
	.tracee_state_size = sizeof(struct vitals_tracee),
	.open = vitals_open,
	.close = vitals_close,
	.attach = vitals_attach,
	.begin = look,
	.stop = look,
	.detach = vitals_detach,
	.on_record = vitals_on_record,
	.on_poll = vitals_on_poll,
	.on_flush = vitals_on_flush,
};
