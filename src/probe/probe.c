/* The rhythm of a recording: read the ring often, drain the tallies every second, hand over on
 * request. */
#include "probe/hooks.h"
#include "probe/internal.h"
#include "probe/requirements.h"

#define for_each_tracee(entry, probe)                                                              \
	table_for_each(struct tracee_entry, entry, &(probe)->core->tracees)

const struct chosen_event *probe_event(const struct probe *probe, enum event_id id)
{
	return event_set_find(&probe->options.events, id);
}

struct event_config probe_event_config(const struct probe *probe, enum event_id id)
{
	const struct chosen_event *event = probe_event(probe, id);

	return event ? event->config : (struct event_config){ 0 };
}

uint64_t probe_unix_time(const struct probe *probe, uint64_t monotonic)
{
	return monotonic + probe->core->unix_minus_monotonic;
}

static struct recording *new_recording(const struct probe_options *options)
{
	struct recording *recording = recording_new();

	for (size_t slot = 0; recording && slot < options->events.count; slot++) {
		const struct chosen_event *event = &options->events.events[slot];
		struct profile profile = { event->text, event_types[event->id].unit };

		if (event->id == EVENT_CPU)
			profile.period_ns = SECOND / options->frequency;
		else if (!event->config.stacks)
			continue;
		if (recording_add_profile(recording, &profile) < 0) {
			recording_free(recording);
			return NULL;
		}
	}
	return recording;
}

/* The clocks are compared once for each recording, so a step of the system's clock cannot reorder
 * it. */
static void record_into(struct probe *probe, struct recording *recording)
{
	uint64_t now = clock_monotonic();

	probe->core->unix_minus_monotonic = clock_unix() - now;
	probe->recording = recording;
	recording->metrics.now = probe_unix_time(probe, now);
	stack_table_export_to(&probe->core->stacks, &recording->stacks);
	for_each_tracee(entry, probe)
		tracee_introduce(entry->tracee);
}

int probe_load(const struct probe_options *options, struct probe **loaded, struct error *error)
{
	int err = requirements_check(error);
	struct probe *probe = err ? NULL : calloc(1, sizeof(*probe));
	struct probe_core *core = probe ? calloc(1, sizeof(*core)) : NULL;
	struct recording *recording = core ? new_recording(options) : NULL;

	if (!recording) {
		free(core);
		free(probe);
		return err ?: fail_no_memory(error);
	}
	probe->options = *options;
	probe->core = core;
	core->tracees = TABLE_OF(struct tracee_entry, pid);
	stack_table_init(&core->stacks);
	strings_init(&core->warnings);
	record_into(probe, recording);

	err = loader_begin(probe, error);
	if (err) {
		probe_unload(probe);
		return err;
	}
	*loaded = probe;
	return 0;
}

int probe_finish_loading(struct probe *probe, struct error *error)
{
	return loader_finish(probe, error);
}

void probe_unload(struct probe *probe)
{
	struct probe_core *core = probe ? probe->core : NULL;

	if (!core)
		return;
	while (core->tracees.count)
		tracee_free(((struct tracee_entry *)table_at(&core->tracees, 0))->tracee);
	loader_unload(probe);
	hooks_wait_for_detach();

	table_free(&core->tracees);
	stack_table_free(&core->stacks);
	strings_free(&core->warnings);
	vec_free(&core->ticks);
	recording_free(probe->recording);
	free(core);
	free(probe);
}

bool probe_is_attached(const struct probe *probe, pid_t pid)
{
	return tracee_find(probe, pid);
}

size_t probe_tracee_count(const struct probe *probe)
{
	return probe->core->tracees.count;
}

int probe_fd(const struct probe *probe)
{
	return ring_buffer__epoll_fd(probe->core->ring);
}

const struct recording *probe_peek(const struct probe *probe)
{
	return probe->recording;
}

/* At least everything that is there now. */
static void read_ring(struct probe *probe)
{
	probe->core->bytes_read = 0;
	ring_buffer__consume(probe->core->ring);
}

static void dispatch_tally(void *probe, const struct tally_key *key, const struct tally *tally)
{
	struct tracee *tracee = tracee_find(probe, key->pid);

	if (tracee && key->family < FAMILY_COUNT && tracee->states[key->family] &&
	    family_by_id(key->family)->on_tally)
		family_by_id(key->family)->on_tally(tracee, key, tally);
}

/* A tick goes into the same recording as its count. */
static void add_ticks(struct probe *probe, uint32_t drained_half)
{
	size_t kept = 0;

	vec_for_each(tick, &probe->core->ticks) {
		struct tracee *tracee = tracee_find(probe, tick->record.pid);

		if (tracee && tick->half == drained_half)
			tracee_add_tick(tracee, tick);
		else if (tracee)
			probe->core->ticks.items[kept++] = *tick;
	}
	probe->core->ticks.count = kept;
}

static bool drain(struct probe *probe)
{
	int half = tallies_retire(&probe->core->tallies);

	/* Every stack and route that the retired half mentions is in the ring by now. */
	read_ring(probe);
	if (half < 0 || tallies_drain(&probe->core->tallies, dispatch_tally, probe))
		return false;
	add_ticks(probe, half);
	return true;
}

static void count_skipped_runs(struct probe *probe)
{
	uint64_t total = loader_skipped_runs(&probe->core->loader);

	if (total > probe->core->skipped_runs &&
	    !metrics_add(&probe->recording->metrics,
			 SERIES(METRIC_DROPPED, OWN_SERVICE, "skipped_by_kernel"),
			 total - probe->core->skipped_runs))
		probe->core->skipped_runs = total;
}

static void flush(struct probe *probe)
{
	struct probe_core *core = probe->core;
	uint64_t now = clock_monotonic(), unix_now = probe_unix_time(probe, now);

	/* In the timeline it belongs to the second that it covers, not to the one just begun. */
	probe->recording->metrics.now = unix_now - MIN(now - core->flushed_at, SECOND) / 2;
	core->flushed_at = now;
	core->next_flush = now + SECOND - unix_now % SECOND;

	if (core->tracees.count && !drain(probe))
		drain(probe);
	for_each_tracee(entry, probe)
		tracee_flush(entry->tracee, now);
	/* Last, so that a hook that is down in any of a service's processes shows as down. */
	for_each_tracee(entry, probe)
		tracee_publish_hooks(entry->tracee, false);
	count_skipped_runs(probe);
	overhead_account(probe, now);
}

static void let_go_of_ended(struct probe *probe)
{
	bool any = false;

	for_each_tracee(entry, probe) {
		if (entry->tracee->core->has_ended) {
			tracee_stop(entry->tracee);
			any = true;
		}
	}
	if (!any)
		return;
	flush(probe);
	for (uint32_t i = probe->core->tracees.count; i-- > 0;) {
		struct tracee *tracee =
			((struct tracee_entry *)table_at(&probe->core->tracees, i))->tracee;

		if (tracee->core->has_ended && tracee->core->is_stopped)
			tracee_free(tracee);
	}
}

void probe_poll(struct probe *probe)
{
	uint64_t now;

	read_ring(probe);
	now = clock_monotonic();
	for_each_tracee(entry, probe)
		if (!entry->tracee->core->is_stopped)
			tracee_poll(entry->tracee, now);
	if (now >= probe->core->next_flush)
		flush(probe);
	let_go_of_ended(probe);
}

void probe_stop(struct probe *probe)
{
	__atomic_store_n(&probe->core->control->paused, true, __ATOMIC_SEQ_CST);
	probe->recording->end = probe_unix_time(probe, clock_monotonic());
	read_ring(probe);
	for_each_tracee(entry, probe)
		tracee_stop(entry->tracee);
}

struct recording *probe_take(struct probe *probe)
{
	struct recording *taken = probe->recording, *next = new_recording(&probe->options);

	if (!next)
		return NULL;
	flush(probe);
	taken->end = taken->end ?: probe_unix_time(probe, probe->core->flushed_at);
	taken->start = taken->start ?: taken->end;
	recording_sort(taken);
	record_into(probe, next);
	next->start = probe_unix_time(probe, probe->core->flushed_at);
	return taken;
}
