/*
 * The rhythm of a recording: read the ring often, drain the tallies every second, and hand over on
 * request.
 */
#include "session/session.h"

#include "hooks/hooks.h"
#include "session/attachment.h"
#include "session/core.h"
#include "session/families.h"
#include "session/overhead.h"
#include "session/requirements.h"

/* A session, with what families have no business in. */
struct running_session {
	struct session session;
	struct loader loader;
	struct overhead overhead;
	uint64_t flushed_at, next_flush;
	uint64_t skipped_runs; /* that are in the recordings */
};

static struct running_session *running(struct session *session)
{
	return container_of(session, struct running_session, session);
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

	session->unix_minus_monotonic = clock_unix() - now;
	session->recording = recording;
	recording->metrics.now = session_unix_time(session, now);
	stack_table_export_to(&session->stacks, &recording->stacks);
	for_each_tracee(entry, session)
		tracee_introduce(entry->tracee);
}

int session_load(const struct session_options *options, struct session **loaded,
		 struct error *error)
{
	int err = requirements_check(error);
	struct running_session *run = err ? NULL : calloc(1, sizeof(*run));
	struct recording *recording = run ? new_recording(options) : NULL;
	struct session *session;

	if (!recording) {
		free(run);
		return err ?: fail_no_memory(error);
	}
	session = &run->session;
	session->options = *options;
	session->families = all_families;
	session->tracees = TABLE_OF(struct tracee_entry, pid);
	stack_table_init(&session->stacks);
	strings_init(&session->warnings);
	record_into(session, recording);

	err = loader_begin(&run->loader, session, error);
	if (err) {
		session_unload(session);
		return err;
	}
	*loaded = session;
	return 0;
}

int session_finish_loading(struct session *session, struct error *error)
{
	return loader_finish(&running(session)->loader, error);
}

static struct tracee *tracee_at(const struct session *session, uint32_t index)
{
	return ((struct tracee_entry *)table_at(&session->tracees, index))->tracee;
}

void session_unload(struct session *session)
{
	if (!session)
		return;
	while (session->tracees.count)
		attachment_free(tracee_at(session, 0));
	loader_unload(&running(session)->loader);
	hooks_wait_for_detach();

	table_free(&session->tracees);
	stack_table_free(&session->stacks);
	strings_free(&session->warnings);
	recording_free(session->recording);
	free(running(session));
}

int session_attach(struct session *session, struct target *target, const char *service,
		   struct error *error)
{
	struct running_session *run = running(session);
	struct tracee *tracee;
	int err = attachment_new(&run->loader, target, service, &tracee, error);

	if (err)
		return err;
	if (!session->recording->start)
		session->recording->start = session->recording->metrics.now =
			session_unix_time(session, tracee->attached_at);
	if (!run->overhead.agent_ns)
		overhead_begin(&run->overhead, session, tracee->attached_at);
	attachment_begin(tracee);
	return 0;
}

bool session_has_tracees(const struct session *session)
{
	return session->tracees.count;
}

int session_fd(const struct session *session)
{
	return core_ring_fd(session);
}

const struct recording *session_peek(const struct session *session)
{
	return session->recording;
}

static void count_skipped_runs(struct session *session)
{
	uint64_t total = loader_skipped_runs(&running(session)->loader);

	if (total > running(session)->skipped_runs &&
	    !metrics_add(&session->recording->metrics,
			 SERIES(METRIC_DROPPED, OWN_SERVICE, "skipped_by_kernel"),
			 total - running(session)->skipped_runs))
		running(session)->skipped_runs = total;
}

/* With `is_whole`, also of the processes that are dormant. */
static void flush(struct session *session, bool is_whole)
{
	struct running_session *run = running(session);
	uint64_t now = clock_monotonic(), unix_now = session_unix_time(session, now);

	/* In the timeline it belongs to the second that it covers, not to the one just begun. */
	session->recording->metrics.now = unix_now - MIN(now - run->flushed_at, SECOND) / 2;
	run->flushed_at = now;
	run->next_flush = now + SECOND - unix_now % SECOND;

	for (enum family_id id = 0; id < FAMILY_COUNT; id++)
		if (session->states[id] && session->families[id]->before_drain)
			session->families[id]->before_drain(session);
	if (session->tracees.count && !core_drain(session))
		core_drain(session);
	for_each_tracee(entry, session)
		if (is_whole || !attachment_rest(entry->tracee, now))
			attachment_flush(entry->tracee, now);
	/* Last, so that a hook that is down in any of a service's processes shows as down. */
	for_each_tracee(entry, session)
		tracee_publish_hooks(entry->tracee, false);
	count_skipped_runs(session);
	overhead_account(&run->overhead, now);
}

static void let_go_of_ended(struct session *session)
{
	bool any = false;

	for_each_tracee(entry, session) {
		if (entry->tracee->has_ended) {
			attachment_stop(entry->tracee);
			any = true;
		}
	}
	if (!any)
		return;
	flush(session, false);
	for (uint32_t i = session->tracees.count; i-- > 0;) {
		struct tracee *tracee = tracee_at(session, i);

		if (tracee->has_ended && attachment_of(tracee)->stopped_at)
			attachment_free(tracee);
	}
}

void session_poll(struct session *session)
{
	uint64_t now;

	core_read_ring(session);
	now = clock_monotonic();
	for_each_tracee(entry, session)
		if (!entry->tracee->is_dormant)
			attachment_poll(entry->tracee, now);
	if (now >= running(session)->next_flush)
		flush(session, false);
	let_go_of_ended(session);
}

void session_stop(struct session *session)
{
	__atomic_store_n(&core_control(session)->paused, true, __ATOMIC_SEQ_CST);
	session->recording->end = session_unix_time(session, clock_monotonic());
	core_read_ring(session);
	for_each_tracee(entry, session)
		attachment_stop(entry->tracee);
}

struct recording *session_take(struct session *session)
{
	struct recording *taken = session->recording, *next = new_recording(&session->options);

	if (!next)
		return NULL;
	flush(session, true);
	for_each_tracee(entry, session)
		TELL_FAMILIES(entry->tracee, on_take, running(session)->flushed_at);
	taken->end = taken->end ?: session_unix_time(session, running(session)->flushed_at);
	taken->start = taken->start ?: taken->end;
	recording_sort(taken);
	for_each_tracee(entry, session)
		attachment_name_again(entry->tracee);
	record_into(session, next);
	next->start = session_unix_time(session, running(session)->flushed_at);
	return taken;
}
