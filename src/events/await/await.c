/*
 * The `await` event: windows in which a watchpoint on each thread runs bpf/await.bpf.c.
 *
 * It costs microseconds for every microtask, so time is cut into periods, each with an allowance. A
 * window opens at the start of a period and closes when that is spent. Unless the user asked for
 * the event, a period begins only while a route of the process's service is slow and unexplained,
 * or its calls to a database are slow, fail or are many.
 * Waits that never end are beyond a window: stuck.h finds those.
 */
#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "events/await/route_watch.h"
#include "events/await/stuck.h"
#include "events/await/waits.h"
#include "events/db/db_family.h"
#include "hooks/watchpoint.h"
#include "unwind.h"

#include "await.skel.h"

#define HOOK_LABEL "watchpoint"
#define MAX_WATCHED_THREADS 16
/* For a search that is under way when the recording ends. */
#define LAST_SEARCH_PATIENCE (3 * SECOND)

struct pace {
	uint64_t period_ns, allowance_ns;
};

/* 1% of a core, with room for the moment that it takes to close a window; and 20%. */
static const struct pace automatic_pace = { 10 * SECOND, 85 * MILLISECOND };
static const struct pace chosen_pace = { 5 * SECOND, SECOND };
/* Next to nothing is repaid within a period. */
#define ALLOWANCE_DIVISOR 1000
/* Between periods that begin only because some route may be repeating its calls. */
#define HINT_PAUSE (60 * SECOND)

struct await_state {
	struct await_bpf *bpf; /* NULL where nothing would show the waits */
	struct route_watch routes;
	struct stuck_finder finder;
	uint64_t flushed_at; /* 0 once the routes have been looked at */
};

struct await_tracee {
	struct waits waits;
	struct stuck_pace searches;
	struct thread_watch {
		pid_t tid;
		int fd;
	} threads[MAX_WATCHED_THREADS];
	size_t thread_count; /* not 0 while a window is open */
	uint64_t opened_at, closed_at, period_end;
	uint64_t needed_at; /* when a route was last slow and unexplained */
	uint64_t hint_heeded_at;
	uint64_t counted_until, open_ns; /* how long windows were open since the last flush */
	uint64_t flushed_at, watched_ns;
	bool is_done; /* it failed, or counting has ended */
};

static struct await_state *state_of(const struct session *session)
{
	return session->states[FAMILY_AWAIT];
}

static bool is_chosen(const struct session *session)
{
	return !session_event(session, EVENT_AWAIT)->is_implied;
}

static bool is_always_needed(const struct session *session)
{
	return is_chosen(session) || session->options.follows_all_calls;
}

static int open_awaits(struct session *session, struct bpf_object_skeleton **skeleton,
		       struct error *error)
{
	struct await_state *state = state_of(session);

	route_watch_init(&state->routes);
	if (session->options.omits_awaits)
		return fail(
			error, -EINVAL,
			"the await event follows awaits, and --no-async says not to. Drop one.");
#ifndef __x86_64__
	/* There a watchpoint fires before the write, and must be stepped over. */
	return is_chosen(session) ? fail(error, -ENOTSUP, "the await event needs x86-64.") : 0;
#endif
	state->bpf = await_bpf__open_opts(session_open_options(session));
	if (!state->bpf)
		return fail_no_memory(error);
	state->bpf->rodata->await_event = session_event_config(session, EVENT_AWAIT);
	*skeleton = state->bpf->skeleton;
	return 0;
}

static void close_awaits(struct session *session)
{
	route_watch_forget(&state_of(session)->routes);
	await_bpf__destroy(state_of(session)->bpf);
}

static int watch_thread(struct tracee *tracee, pid_t tid, uint64_t root)
{
	const struct v8_await_layout *layout = &symbolizer_bpf_layout(tracee->symbolizer)->awaits;
	int program = bpf_program__fd(state_of(tracee->session)->bpf->progs.on_microtask);
	struct await_tracee *state = tracee->states[FAMILY_AWAIT];
	int fd, err;

	for (size_t i = 0; i < state->thread_count; i++)
		if (state->threads[i].tid == tid)
			return 0;
	if (state->thread_count == MAX_WATCHED_THREADS) {
		tracee_count_drops(tracee, "await_threads_full", 1);
		return 0;
	}
	fd = watchpoint_open(&(struct watchpoint_request){ tracee->target->id, tid,
							   root + layout->current_microtask });
	if (fd < 0)
		return fd;
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, program)) {
		err = -errno;
		file_close(&fd);
		return err;
	}
	state->threads[state->thread_count++] = (struct thread_watch){ tid, fd };
	return 0;
}

/* Those whose isolates the stack walk has met. One may have ended since. */
static void watch_workers(struct tracee *tracee)
{
	int isolates = bpf_map__fd(session_map(tracee->session, "known_isolates"));
	pid_list tids = {};

	proc_list_threads((pid_t)tracee->pid, &tids);
	vec_for_each(tid, &tids) {
		uint32_t index = *tid % KNOWN_ISOLATES;
		struct known_isolate isolate;

		if (!bpf_map_lookup_elem(isolates, &index, &isolate) &&
		    isolate.pid == tracee->pid && isolate.tid == (uint32_t)*tid)
			watch_thread(tracee, *tid, isolate.root);
	}
	vec_free(&tids);
}

static void count_open_time(struct await_tracee *state, uint64_t now)
{
	if (!state->thread_count || now <= state->counted_until)
		return;
	state->open_ns += now - state->counted_until;
	state->counted_until = now;
}

static void close_window(struct tracee *tracee, uint64_t now)
{
	struct await_tracee *state = tracee->states[FAMILY_AWAIT];

	if (!state->thread_count)
		return;
	count_open_time(state, now);
	state->closed_at = now;
	db_sample_until(tracee, now);
	while (state->thread_count)
		file_close(&state->threads[--state->thread_count].fd);
}

static void give_up(struct tracee *tracee, const char *reason)
{
	((struct await_tracee *)tracee->states[FAMILY_AWAIT])->is_done = true;
	if (is_chosen(tracee->session))
		tracee_set_hook_up(tracee, session_event(tracee->session, EVENT_AWAIT), HOOK_LABEL,
				   false);
	tracee_warn(tracee, "cannot see where the requests of %u wait: %s.", tracee->pid, reason);
}

/* Opens a window, or renews the allowance of the one that is open. */
static void begin_period(struct tracee *tracee, uint64_t now)
{
	const struct pace *pace =
		is_always_needed(tracee->session) ? &chosen_pace : &automatic_pace;
	const struct v8_await_layout *layout = &symbolizer_bpf_layout(tracee->symbolizer)->awaits;
	struct await_tracee *state = tracee->states[FAMILY_AWAIT];
	struct await_window window = { { 0, pace->allowance_ns, ALLOWANCE_DIVISOR } };
	struct error reason;
	int err;

	if (!layout->loop_size || !layout->main_root || !layout->wrap_handle) {
		/* A process that is starting has no isolate yet. */
		if (now > tracee->attached_at + pace->period_ns / 2)
			give_up(tracee, "its awaits cannot be followed");
		return;
	}
	if (!state->thread_count)
		state->opened_at = state->counted_until = clock_monotonic();
	window.opened_at = state->opened_at;
	state->period_end = now + pace->period_ns;
	err = bpf_map__update_elem(state_of(tracee->session)->bpf->maps.await_windows, &tracee->pid,
				   sizeof(tracee->pid), &window, sizeof(window), BPF_ANY)
		      ?: watch_thread(tracee, (pid_t)tracee->pid, layout->main_root);
	if (!err) {
		watch_workers(tracee);
		db_sample_until(tracee, UINT64_MAX);
	} else if (err != -ESRCH) {
		error_describe(
			&reason,
			"a hardware watchpoint was refused (%s). A debugger may hold all four, or this virtual machine may have none",
			strerror(-err));
		give_up(tracee, reason.message);
	}
}

static void keep_pace(struct tracee *tracee, uint64_t now)
{
	const struct await_tracee *state = tracee->states[FAMILY_AWAIT];

	if (now < state->period_end || state->is_done)
		return;
	if (is_always_needed(tracee->session) ||
	    (state->needed_at && now < state->needed_at + automatic_pace.period_ns / 2))
		begin_period(tracee, now);
	else
		close_window(tracee, now);
}

static int attach_awaits(struct tracee *tracee, struct error *error)
{
	struct await_tracee *state = tracee->states[FAMILY_AWAIT];

	(void)error;
	waits_init(&state->waits);
	state->is_done = !state_of(tracee->session)->bpf;
	if (is_chosen(tracee->session))
		tracee_set_hook_up(tracee, session_event(tracee->session, EVENT_AWAIT), HOOK_LABEL,
				   true);
	return 0;
}

static void begin_awaits(struct tracee *tracee)
{
	((struct await_tracee *)tracee->states[FAMILY_AWAIT])->flushed_at = tracee->attached_at;
	keep_pace(tracee, tracee->attached_at);
}

static void stop_awaits(struct tracee *tracee)
{
	close_window(tracee, clock_monotonic());
	((struct await_tracee *)tracee->states[FAMILY_AWAIT])->is_done = true;
}

static void detach_awaits(struct tracee *tracee)
{
	const struct await_bpf *bpf = state_of(tracee->session)->bpf;

	stop_awaits(tracee);
	stuck_cancel(&state_of(tracee->session)->finder, tracee);
	waits_free(&((struct await_tracee *)tracee->states[FAMILY_AWAIT])->waits);
	if (bpf)
		bpf_map__delete_elem(bpf->maps.await_windows, &tracee->pid, sizeof(tracee->pid), 0);
}

static void on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	(void)size;
	if (record->type == RECORD_AWAIT_LINE) {
		waits_add_line(tracee, (const void *)record);
		return;
	}
	close_window(tracee, record->time);
	if (is_chosen(tracee->session))
		tracee_note(
			tracee,
			"await: process %u resumes too often to be watched all the time, so its waits are those of windows that took 20%% of a core.",
			tracee->pid);
}

static void on_tally(struct tracee *tracee, const struct tally_key *key, const struct tally *tally)
{
	waits_count(&((struct await_tracee *)tracee->states[FAMILY_AWAIT])->waits, tracee, key,
		    tally);
}

static void on_tick(struct tracee *tracee, const struct tick_record *tick)
{
	struct await_tracee *state = tracee->states[FAMILY_AWAIT];

	if (state->thread_count && tick->record.time >= state->opened_at)
		waits_count_tick(&state->waits, tracee, tick);
}

static bool has_served(const struct tracee *tracee)
{
	return tracee->has_served && tracee->has_served(tracee);
}

static struct service_window *window_of(struct table *services, const struct tracee *tracee)
{
	uint32_t name = strings_find(&tracee->session->recording->metrics.strings, tracee->service);

	return tracee->states[FAMILY_AWAIT] && (has_served(tracee) || db_has_called(tracee))
		       ? table_get(services, &name)
		       : NULL;
}

static bool needs_window(struct await_tracee *state, const struct service_window *window,
			 uint64_t now)
{
	if (window->has_unexplained_route || window->has_suspect_calls)
		return true;
	if (!window->may_repeat_calls ||
	    (state->hint_heeded_at && now < state->hint_heeded_at + HINT_PAUSE))
		return false;
	state->hint_heeded_at = now;
	return true;
}

/* Requests are counted by service, so this is done once all processes have been flushed. */
static void look_at_routes(struct session *session, uint64_t now)
{
	struct table services = TABLE_OF(struct service_window, service);
	struct service_window *window;

	state_of(session)->flushed_at = 0;
	for_each_tracee(entry, session) {
		const struct await_tracee *state = entry->tracee->states[FAMILY_AWAIT];

		/* A cluster's primary serves nothing, and has no share in its service's requests.
		 */
		if ((window = window_of(&services, entry->tracee)) && has_served(entry->tracee)) {
			window->watched_ns += state->watched_ns;
			window->open_ns += state->open_ns;
		}
	}
	if (route_watch_update(&state_of(session)->routes, &session->recording->metrics, &services))
		metrics_add(&session->recording->metrics,
			    SERIES(METRIC_DROPPED, OWN_SERVICE, DROP_NO_MEMORY), 1);
	for_each_tracee(entry, session) {
		struct await_tracee *state = entry->tracee->states[FAMILY_AWAIT];

		if (!state)
			continue;
		state->open_ns = state->watched_ns = 0;
		window = window_of(&services, entry->tracee);
		if (window && needs_window(state, window, now)) {
			state->needed_at = now;
			keep_pace(entry->tracee, now);
		}
		if (window && has_served(entry->tracee))
			stuck_consider(&state_of(session)->finder, entry->tracee, &state->searches,
				       window->has_unanswered_route, now);
	}
	table_free(&services);
}

static void on_flush(struct tracee *tracee, uint64_t now)
{
	struct await_tracee *state = tracee->states[FAMILY_AWAIT];
	uint64_t until = state->thread_count ? now : state->closed_at;

	waits_flush(&state->waits, tracee, until - MIN(state->opened_at, until));
	count_open_time(state, now);
	/* One that was dormant has not been flushed for long, but served only just now. */
	state->watched_ns += MIN(now - MIN(state->flushed_at, now), 2 * SECOND);
	state->flushed_at = now;
	tracee->unmeasured[session_event(tracee->session, EVENT_AWAIT)->config.slot] = fmax(
		1 - (double)(state->open_ns + MILLISECOND) / (double)MAX(state->watched_ns, 1), 0);
	if (state->thread_count)
		watch_workers(tracee);
	state_of(tracee->session)->flushed_at = now;
}

static void on_take(struct tracee *tracee, uint64_t now)
{
	if (state_of(tracee->session)->flushed_at)
		look_at_routes(tracee->session, now);
	route_watch_forget(&state_of(tracee->session)->routes);
	/* The service takes often and must never wait, not even as it stops. */
	if (tracee->session->recording->end && !tracee->session->options.loses_privilege)
		stuck_collect(&state_of(tracee->session)->finder, tracee, LAST_SEARCH_PATIENCE);
}

static void on_poll(struct tracee *tracee, uint64_t now)
{
	uint64_t flushed_at = state_of(tracee->session)->flushed_at;

	/* A dormant process is polled in the midst of a flush. */
	if (flushed_at && now > flushed_at)
		look_at_routes(tracee->session, now);
	keep_pace(tracee, now);
	stuck_collect(&state_of(tracee->session)->finder, tracee, 0);
}

const struct family await_family = {
	.id = FAMILY_AWAIT,
	.name = "await",
	.events = EVENT_BIT(EVENT_AWAIT),
	.requires = FAMILY_BIT(FAMILY_SOCKET),
	.hooks = "a hardware watchpoint on each thread's current microtask",
	.drop_reasons = { [DROP_AWAIT_UNTRACKED] = "await_untracked" },
	.state_size = sizeof(struct await_state),
	.tracee_state_size = sizeof(struct await_tracee),
	.open = open_awaits,
	.close = close_awaits,
	.attach = attach_awaits,
	.begin = begin_awaits,
	.stop = stop_awaits,
	.detach = detach_awaits,
	.on_record = on_record,
	.on_tally = on_tally,
	.on_tick = on_tick,
	.on_poll = on_poll,
	.on_flush = on_flush,
	.on_take = on_take,
};
