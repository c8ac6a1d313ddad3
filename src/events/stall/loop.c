#include "events/stall/loop.h"

#include <string.h>

#include "events/socket/routes.h"

/* Between two reports, which are a second apart, or in all of a start-up. Past them, counted. */
#define MAX_SIGHTINGS 32768
#define MAX_EARLY_REQUESTS 65536
/* Further requests that waited are counted but not listed. */
#define MAX_LISTED_REQUESTS 100

/* A stall is held until no request that waited for it has been read for a while. */
#define HOLD_QUIET (250 * MILLISECOND)
#define HOLD_LONGEST (2 * SECOND)

/* A thread may be starting up to this age, and may load modules under its loop to the second. */
#define LONGEST_START_UP (30 * SECOND)
#define LONGEST_START_UP_IN_LOOP (2 * SECOND)

struct held_stall {
	uint64_t start, end, release_at;
	bool is_partial, serves;
	struct verdict verdict;
	uint64_t delayed_count, unread_count, message_count; /* the first holds the others */
	size_t listed_count;
	struct waiter {
		uint64_t route, queue_ns;
	} listed[MAX_LISTED_REQUESTS]; /* longest first */
};

void loop_init(struct loop *loop, uint32_t tid)
{
	*loop = (struct loop){ .tid = tid, .blame = blame_new() };
}

void loop_close(struct loop *loop, struct tracee *tracee)
{
	loop_release_stalls(loop, tracee, UINT64_MAX);
	vec_free(&loop->held);
	vec_free(&loop->sightings);
	vec_free(&loop->requests);
	blame_reset(&loop->blame);
}

const char *loop_role(struct tracee *tracee, uint32_t tid)
{
	const char *role = tid == tracee->pid ? "main" : tracee_thread_role(tracee, tid);

	return tid == tracee->pid || !strncmp(role, "worker-", strlen("worker-")) ? role : NULL;
}

void loop_add_sighting(struct loop *loop, struct tracee *tracee, const struct loop_wait *sighting)
{
	if (loop->tid != tracee->pid && !loop->latest.parks && !loop->latest.serves &&
	    !sighting->route && is_atomic_wait(tracee, sighting))
		loop->parked_at = sighting->start;
	if (loop->sightings.count >= MAX_SIGHTINGS || !vec_push(&loop->sightings, *sighting))
		tracee_count_drops(tracee, "stall_stacks_full", 1);
}

bool loop_should_park(const struct loop *loop)
{
	return loop->parked_at && !loop->latest.parks;
}

/*
 * One that was read within the stall may be the cause of it, or have come just ahead of the cause,
 * so it counts only if it waited for much of it.
 */
static bool waited_for(const struct held_stall *stall, const struct delayed_record *request,
		       uint64_t stall_ns)
{
	if (request->record.time >= stall->end)
		return request->arrival < stall->end;
	return request->record.time >= MAX(request->arrival, stall->start) + stall_ns / 2;
}

static void list_request(struct held_stall *stall, const struct delayed_record *request)
{
	struct waiter waiter = { request->route, request->record.time - request->arrival };
	size_t place = stall->listed_count;

	stall->delayed_count += request->count;
	stall->unread_count += request->kind == VICTIM_UNREAD_REQUEST ? request->count : 0;
	stall->message_count += request->kind == VICTIM_MESSAGE ? request->count : 0;
	if (place < MAX_LISTED_REQUESTS)
		stall->listed_count++;
	for (; place > 0 && stall->listed[place - 1].queue_ns < waiter.queue_ns; place--)
		if (place < MAX_LISTED_REQUESTS)
			stall->listed[place] = stall->listed[place - 1];
	if (place < MAX_LISTED_REQUESTS)
		stall->listed[place] = waiter;
}

void loop_add_request(struct loop *loop, struct tracee *tracee,
		      const struct delayed_record *request)
{
	vec_for_each(held, &loop->held) {
		struct held_stall *stall = *held;

		if (!waited_for(stall, request, tracee->session->options.stall_ns))
			continue;
		list_request(stall, request);
		stall->release_at =
			MIN(request->record.time + HOLD_QUIET, stall->end + HOLD_LONGEST);
	}
	if (loop->requests.count >= MAX_EARLY_REQUESTS || !vec_push(&loop->requests, *request))
		tracee_count_drops(tracee, "stall_requests_full", 1);
}

/* `fields` has room for MAX_EVENT_FIELDS. Returns how many it filled in. */
static uint32_t list_fields(const struct held_stall *held, struct field *fields)
{
	const struct verdict *verdict = &held->verdict;
	uint32_t count = 0;

	for (enum stall_cause cause = 0; cause < STALL_CAUSE_COUNT; cause++)
		if (verdict->parts_ns[cause])
			fields[count++] =
				DURATION_FIELD(stall_part_field(cause), verdict->parts_ns[cause]);
	if (verdict->stack) {
		fields[count++] = DURATION_FIELD(STALL_SEEN, verdict->seen_ns);
		fields[count++] = DURATION_FIELD(STALL_BLAMED, verdict->blamed_ns);
	}
	if (verdict->blames_caller)
		fields[count++] = BOOLEAN_FIELD(STALL_COMMON_CALLER, true);
	if (held->unread_count)
		fields[count++] = INTEGER_FIELD(STALL_UNANSWERED, held->unread_count);
	if (held->message_count)
		fields[count++] = INTEGER_FIELD(STALL_MESSAGES, held->message_count);
	if (held->serves)
		fields[count++] = BOOLEAN_FIELD(STALL_SERVES, true);
	return count;
}

static uint32_t blamed_stack(struct tracee *tracee, const struct verdict *verdict)
{
	uint32_t stack = tracee_stack(tracee, verdict->stack);

	if (stack == STACK_FAILED)
		return STACK_EMPTY;
	for (uint32_t i = 0; i < verdict->inner_frames && stack != STACK_EMPTY; i++)
		stack = stacks_node(&tracee->session->recording->stacks, stack)->caller;
	return stack;
}

static void emit(struct tracee *tracee, uint32_t tid, const struct held_stall *held, bool ongoing)
{
	struct delayed_request delayed[MAX_LISTED_REQUESTS];
	struct field fields[MAX_EVENT_FIELDS];
	struct route route = {};
	struct stall stall = {
		/* Small enough for JSON, and no two stalls of a thread start in one microsecond. */
		.id = (held->start / MICROSECOND ^ (uint64_t)tid << 31) & ((1ULL << 53) - 1),
		.cause = held->verdict.cause,
		.ongoing = ongoing,
		.began_before_attach = held->is_partial,
		.saturated = held->verdict.saturated,
		.thread = loop_role(tracee, tid),
		.delayed_count = held->delayed_count,
		.delayed = delayed,
	};
	struct event event = {
		.name = "stall",
		.time = session_unix_time(tracee->session, held->start),
		.duration_ns = held->end - held->start,
		.pid = tracee->pid,
		.tid = tid,
		.stack = blamed_stack(tracee, &held->verdict),
		.field_count = list_fields(held, fields),
		.fields = fields,
		.stall = &stall,
	};

	if (routes_find(tracee, held->verdict.route, &route)) {
		stall.method = route.method;
		stall.route = route.template;
	}
	for (size_t i = 0; i < held->listed_count; i++)
		if (routes_find(tracee, held->listed[i].route, &route))
			delayed[stall.listed_count++] =
				(struct delayed_request){ route.method, route.template,
							  held->listed[i].queue_ns };
	tracee_add_event(tracee, &event);
	if (!ongoing)
		tracee_add(tracee,
			   SERIES(METRIC_LOOP_STALLS, tracee->service, stall.thread,
				  stall_cause_name(stall.cause)),
			   1);
}

void loop_release_stalls(struct loop *loop, struct tracee *tracee, uint64_t now)
{
	size_t kept = 0;

	vec_for_each(held, &loop->held) {
		if ((*held)->release_at > now) {
			loop->held.items[kept++] = *held;
			continue;
		}
		emit(tracee, loop->tid, *held, false);
		free(*held);
	}
	loop->held.count = kept;
}

static struct held_stall describe(const struct loop *loop, const struct tracee *tracee)
{
	uint64_t stall_ns = tracee->session->options.stall_ns;
	struct held_stall stall = {
		.start = loop->latest.stretch.start,
		.end = loop->latest.record.time,
		.release_at = loop->latest.record.time + HOLD_QUIET,
		.is_partial = loop->latest.stretch.is_partial,
		.serves = loop->latest.serves,
		.verdict = blame_verdict(&loop->blame, &loop->latest, stall_ns),
	};

	vec_for_each(request, &loop->requests)
		if (waited_for(&stall, request, stall_ns))
			list_request(&stall, request);
	return stall;
}

static void hold(struct loop *loop, struct tracee *tracee, const struct held_stall *stall)
{
	struct held_stall *copy = malloc(sizeof(*copy));

	if (copy && vec_push(&loop->held, copy)) {
		*copy = *stall;
		return;
	}
	free(copy);
	emit(tracee, loop->tid, stall, false);
}

/*
 * Starting up and shutting down are long stretches that no one waits for. They are stalls only
 * when they go on for so long that the thread must be stuck.
 */
static uint64_t shortest_stall(struct loop *loop, struct tracee *tracee)
{
	const struct loop_record *report = &loop->latest;
	const struct stretch *stretch = &report->stretch;
	uint64_t age = stretch->start - report->thread_start;
	bool is_starting =
		age < (stretch->is_partial ? LONGEST_START_UP : LONGEST_START_UP_IN_LOOP);
	bool is_ending = report->record.type == RECORD_LOOP_GONE;

	if (stretch->stopped_ns >= tracee->session->options.stall_ns)
		return 0;
	switch (stretch_activity(tracee, report, &loop->sightings)) {
	case ACTIVITY_OUTSIDE:
		return LONGEST_START_UP;
	case ACTIVITY_CALLBACK:
		return 0;
	case ACTIVITY_TOP_LEVEL:
		/* A worker is often given its whole job at the top level. */
		return is_starting && loop->tid == tracee->pid ? ONGOING_AFTER : 0;
	default:
		/* Not by its cause: a pause that waits for a CPU may leave no stack to judge by. */
		is_starting &= 2 * stretch->gc_ns < report->record.time - stretch->start;
		return is_starting || is_ending ? LONGEST_START_UP : 0;
	}
}

static bool is_stall(struct loop *loop, struct tracee *tracee, uint64_t least_ns)
{
	uint64_t start = loop->latest.stretch.start, now = loop->latest.record.time;

	if (!start || start > now || !loop_role(tracee, loop->tid))
		return false;
	if (start == loop->stall_start)
		return true;
	return loop->parked_at < start &&
	       now - start >= MAX(least_ns, tracee->session->options.stall_ns) &&
	       now - start >= shortest_stall(loop, tracee);
}

static void forget_before(struct loop *loop, uint64_t sightings_time, uint64_t requests_time)
{
	size_t kept = 0;

	vec_for_each(sighting, &loop->sightings)
		if (sighting->start + sighting->duration_ns >= sightings_time)
			loop->sightings.items[kept++] = *sighting;
	loop->sightings.count = kept;

	kept = 0;
	vec_for_each(request, &loop->requests)
		if (request->record.time >= requests_time)
			loop->requests.items[kept++] = *request;
	loop->requests.count = kept;
}

static void add_reading(struct loop *loop, uint64_t time, uint64_t idle_ns)
{
	if (loop->reading_count == IDLE_READINGS)
		memmove(loop->readings, loop->readings + 1,
			--loop->reading_count * sizeof(loop->readings[0]));
	loop->readings[loop->reading_count++] = (struct idle_reading){ time, idle_ns };
}

bool loop_was_asleep(const struct loop *loop, uint64_t time)
{
	const struct idle_reading *end = loop->readings + loop->reading_count;

	return loop->reading_count >= 2 && !loop->latest.stretch.start && end[-1].time >= time &&
	       end[-1].idle_ns - end[-2].idle_ns == end[-1].time - end[-2].time;
}

void loop_sleep_until(struct loop *loop, uint64_t now)
{
	struct idle_reading last = loop->readings[loop->reading_count - 1];

	add_reading(loop, now, last.idle_ns + (now - last.time));
}

/* The wait in progress is told again, longer, in every report and when it ends. */
static bool count_if_stall(struct loop *loop, struct tracee *tracee, uint64_t least_ns)
{
	size_t count = loop->sightings.count;
	bool stalled;

	if (loop->latest.wait.stack && loop->latest.wait.duration_ns)
		loop_add_sighting(loop, tracee, &loop->latest.wait);
	stalled = is_stall(loop, tracee, least_ns);
	if (stalled)
		blame_count(&loop->blame, tracee, &loop->latest, &loop->sightings);
	loop->sightings.count = count;
	return stalled;
}

void loop_add_report(struct loop *loop, struct tracee *tracee, const struct loop_record *report,
		     bool is_last)
{
	bool has_ended = report->record.type != RECORD_LOOP_STATUS;
	uint64_t start = report->stretch.start, now = report->record.time;
	bool is_known = start && start == loop->stall_start;
	struct held_stall stall;

	/* An inspection may be overtaken by the end of the stretch that it saw. */
	if (!has_ended && start && start < loop->ended_at)
		return;
	/* Until now its waits for work were taken for busy time. */
	if (report->parks && !loop->latest.parks)
		loop->reading_count = 0;
	loop->latest = *report;
	if (report->record.type != RECORD_STALL_ENDED)
		add_reading(loop, now, report->idle_ns);
	if (!is_known) {
		loop->stall_start = 0;
		blame_reset(&loop->blame);
	}

	if (count_if_stall(loop, tracee, has_ended || is_last ? 0 : ONGOING_AFTER)) {
		stall = describe(loop, tracee);
		if (has_ended)
			hold(loop, tracee, &stall);
		else if (!is_known || is_last)
			emit(tracee, loop->tid, &stall, true);
		loop->stall_start = has_ended ? 0 : start;
	}
	if (has_ended)
		loop->ended_at = now;
	if (has_ended || !start)
		start = now;
	forget_before(loop, loop->stall_start ? now : start, start);
}

void loop_repeat_stall(const struct loop *loop, struct tracee *tracee, uint64_t now)
{
	struct held_stall stall;

	if (!loop->stall_start)
		return;
	stall = describe(loop, tracee);
	stall.end = MAX(stall.end, now);
	emit(tracee, loop->tid, &stall, true);
}

void loop_set_gauges(const struct loop *loop, struct tracee *tracee, uint64_t now)
{
	const char *role = loop_role(tracee, loop->tid);
	const struct idle_reading *first = loop->readings, *last;
	double idle;

	if (!role || !loop->reading_count)
		return;
	last = &loop->readings[loop->reading_count - 1];
	tracee_set(tracee, SERIES(METRIC_LOOP_BLOCKED, tracee->service, tracee->pid_label, role),
		   loop->stall_start ? to_seconds(now - loop->stall_start) : 0);
	for (enum stall_cause cause = 0; cause < STALL_CAUSE_COUNT; cause++)
		tracee_add(
			tracee,
			SERIES(METRIC_LOOP_STALLS, tracee->service, role, stall_cause_name(cause)),
			0);

	if (last->time < first->time + POLL_INTERVAL || loop_should_park(loop))
		return;
	idle = (double)(int64_t)(last->idle_ns - first->idle_ns) /
	       (double)(last->time - first->time);
	tracee_set(tracee,
		   SERIES(METRIC_LOOP_UTILIZATION, tracee->service, tracee->pid_label, role),
		   MIN(MAX(1 - idle, 0), 1));
}
