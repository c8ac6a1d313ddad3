/* The rhythm of a recording: read the ring often, drain the tallies every second, hand over on
 * request. */
#include "hooks/hooks.h"
#include "session/internal.h"
#include "session/requirements.h"

#define for_each_tracee(entry, session)                                                            \
	table_for_each(struct tracee_entry, entry, &(session)->core->tracees)

const struct chosen_event *session_event(const struct session *session, enum event_id id)
{
	return event_set_find(&session->options.events, id);
}

struct event_config session_event_config(const struct session *session, enum event_id id)
{
	const struct chosen_event *event = session_event(session, id);

	return event ? event->config : (struct event_config){ 0 };
}

uint64_t session_unix_time(const struct session *session, uint64_t monotonic)
{
	return monotonic + session->core->unix_minus_monotonic;
}

static struct recording *new_recording(const struct session_options *options)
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
static void record_into(struct session *session, struct recording *recording)
{
	uint64_t now = clock_monotonic();

	session->core->unix_minus_monotonic = clock_unix() - now;
	session->recording = recording;
	recording->metrics.now = session_unix_time(session, now);
	stack_table_export_to(&session->core->stacks, &recording->stacks);
	for_each_tracee(entry, session)
		tracee_introduce(entry->tracee);
}

int session_load(const struct session_options *options, struct session **loaded,
		 struct error *error)
{
	int err = requirements_check(error);
	struct session *session = err ? NULL : calloc(1, sizeof(*session));
	struct session_core *core = session ? calloc(1, sizeof(*core)) : NULL;
	struct recording *recording = core ? new_recording(options) : NULL;

	if (!recording) {
		free(core);
		free(session);
		return err ?: fail_no_memory(error);
	}
	session->options = *options;
	session->core = core;
	core->tracees = TABLE_OF(struct tracee_entry, pid);
	stack_table_init(&core->stacks);
	strings_init(&core->warnings);
	record_into(session, recording);

	err = loader_begin(session, error);
	if (err) {
		session_unload(session);
		return err;
	}
	*loaded = session;
	return 0;
}

int session_finish_loading(struct session *session, struct error *error)
{
	return loader_finish(session, error);
}

void session_unload(struct session *session)
{
	struct session_core *core = session ? session->core : NULL;

	if (!core)
		return;
	while (core->tracees.count)
		tracee_free(((struct tracee_entry *)table_at(&core->tracees, 0))->tracee);
	loader_unload(session);
	hooks_wait_for_detach();

	table_free(&core->tracees);
	stack_table_free(&core->stacks);
	strings_free(&core->warnings);
	vec_free(&core->ticks);
	recording_free(session->recording);
	free(core);
	free(session);
}

bool session_is_attached(const struct session *session, pid_t pid)
{
	return tracee_find(session, pid);
}

size_t session_tracee_count(const struct session *session)
{
	return session->core->tracees.count;
}

int session_fd(const struct session *session)
{
	return ring_buffer__epoll_fd(session->core->ring);
}

const struct recording *session_peek(const struct session *session)
{
	return session->recording;
}

/* At least everything that is there now. */
static void read_ring(struct session *session)
{
	session->core->bytes_read = 0;
	ring_buffer__consume(session->core->ring);
}

static void dispatch_tally(void *session, const struct tally_key *key, const struct tally *tally)
{
	struct tracee *tracee = tracee_find(session, key->pid);

	if (tracee && key->family < FAMILY_COUNT && tracee->states[key->family] &&
	    family_by_id(key->family)->on_tally)
		family_by_id(key->family)->on_tally(tracee, key, tally);
}

/* A tick goes into the same recording as its count. */
static void add_ticks(struct session *session, uint32_t drained_half)
{
	size_t kept = 0;

	vec_for_each(tick, &session->core->ticks) {
		struct tracee *tracee = tracee_find(session, tick->record.pid);

		if (tracee && tick->half == drained_half)
			tracee_add_tick(tracee, tick);
		else if (tracee)
			session->core->ticks.items[kept++] = *tick;
	}
	session->core->ticks.count = kept;
}

static bool drain(struct session *session)
{
	int half = tallies_retire(&session->core->tallies);

	/* Every stack and route that the retired half mentions is in the ring by now. */
	read_ring(session);
	if (half < 0 || tallies_drain(&session->core->tallies, dispatch_tally, session))
		return false;
	add_ticks(session, half);
	return true;
}

static void count_skipped_runs(struct session *session)
{
	uint64_t total = loader_skipped_runs(&session->core->loader);

	if (total > session->core->skipped_runs &&
	    !metrics_add(&session->recording->metrics,
			 SERIES(METRIC_DROPPED, OWN_SERVICE, "skipped_by_kernel"),
			 total - session->core->skipped_runs))
		session->core->skipped_runs = total;
}

static void flush(struct session *session)
{
	struct session_core *core = session->core;
	uint64_t now = clock_monotonic(), unix_now = session_unix_time(session, now);

	/* In the timeline it belongs to the second that it covers, not to the one just begun. */
	session->recording->metrics.now = unix_now - MIN(now - core->flushed_at, SECOND) / 2;
	core->flushed_at = now;
	core->next_flush = now + SECOND - unix_now % SECOND;

	if (core->tracees.count && !drain(session))
		drain(session);
	for_each_tracee(entry, session)
		tracee_flush(entry->tracee, now);
	/* Last, so that a hook that is down in any of a service's processes shows as down. */
	for_each_tracee(entry, session)
		tracee_publish_hooks(entry->tracee, false);
	count_skipped_runs(session);
	overhead_account(session, now);
}

static void let_go_of_ended(struct session *session)
{
	bool any = false;

	for_each_tracee(entry, session) {
		if (entry->tracee->core->has_ended) {
			tracee_stop(entry->tracee);
			any = true;
		}
	}
	if (!any)
		return;
	flush(session);
	for (uint32_t i = session->core->tracees.count; i-- > 0;) {
		struct tracee *tracee =
			((struct tracee_entry *)table_at(&session->core->tracees, i))->tracee;

		if (tracee->core->has_ended && tracee->core->is_stopped)
			tracee_free(tracee);
	}
}

void session_poll(struct session *session)
{
	uint64_t now;

	read_ring(session);
	now = clock_monotonic();
	for_each_tracee(entry, session)
		if (!entry->tracee->core->is_stopped)
			tracee_poll(entry->tracee, now);
	if (now >= session->core->next_flush)
		flush(session);
	let_go_of_ended(session);
}

void session_stop(struct session *session)
{
	__atomic_store_n(&session->core->control->paused, true, __ATOMIC_SEQ_CST);
	session->recording->end = session_unix_time(session, clock_monotonic());
	read_ring(session);
	for_each_tracee(entry, session)
		tracee_stop(entry->tracee);
}

struct recording *session_take(struct session *session)
{
	struct recording *taken = session->recording, *next = new_recording(&session->options);

	if (!next)
		return NULL;
	flush(session);
	taken->end = taken->end ?: session_unix_time(session, session->core->flushed_at);
	taken->start = taken->start ?: taken->end;
	recording_sort(taken);
	record_into(session, next);
	next->start = session_unix_time(session, session->core->flushed_at);
	return taken;
}
