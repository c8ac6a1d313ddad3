#include "events/db/samples.h"

#include <string.h>

#include "base/hash.h"
#include "events/socket/routes.h"
#include "events/socket/socket_family.h"
#include "model/db_marks.h"

/* Of one read. It is 64 KiB at most, and a reply has three bytes at least. */
#define MAX_WAKES 32768
/* Past this many, all are forgotten: each request that is under way then misses one repeat. */
#define MAX_MADE 20000

struct read {
	uint32_t tid;
	uint64_t time;
	VEC(struct db_call_record) calls;
	VEC(struct db_wake_record) wakes;
};

struct made_call {
	struct made_key {
		uint64_t request, line, statement;
	} key;
	uint64_t sent_at;
};

/* Who awaits a call. It is all zeroes where that is not known. */
struct asker {
	uint32_t stack;
	uint64_t route;
	bool has_asked_before;
};

void call_samples_init(struct call_samples *samples, struct call_names *names)
{
	*samples = (struct call_samples){ names, TABLE_OF(struct read, tid),
					  TABLE_OF(struct made_call, key) };
	askers_init(&samples->askers);
}

static void free_read(struct read *read)
{
	vec_free(&read->calls);
	vec_free(&read->wakes);
}

void call_samples_free(struct call_samples *samples)
{
	table_for_each(struct read, read, &samples->reads)
		free_read(read);
	table_free(&samples->reads);
	table_free(&samples->made);
	askers_free(&samples->askers);
}

static void add_line(struct tracee *tracee, const struct db_call_record *record,
		     const struct named_call *call, const struct asker *asker)
{
	const struct chosen_event *event = session_event(tracee->session, EVENT_DB);
	struct field fields[MAX_EVENT_FIELDS], *next = fields;
	struct route route;

	*next++ = TEXT_FIELD("system", call->system);
	*next++ = TEXT_FIELD("operation", call->statement.operation);
	*next++ = TEXT_FIELD("statement", call->statement.text);
	*next++ = TEXT_FIELD("server_address", call->peer.address);
	if (*call->peer.port)
		*next++ = INTEGER_FIELD("server_port", strtol(call->peer.port, NULL, 10));
	if (*call->error.text)
		*next++ = TEXT_FIELD("error", call->error.text);
	if (call->is_held)
		*next++ = BOOLEAN_FIELD("held", true);
	if (routes_find(tracee, asker->route, &route)) {
		*next++ = TEXT_FIELD("method", route.method);
		*next++ = TEXT_FIELD("route", route.template);
	}
	tracee_add_event(tracee, &(struct event){
					 .name = event_types[EVENT_DB].name,
					 .time = session_unix_time(tracee->session,
								   record->line.record.time),
					 .duration_ns = record->line.duration_ns,
					 .pid = tracee->pid,
					 .tid = record->line.record.tid,
					 .stack = event->config.stacks ? asker->stack : STACK_EMPTY,
					 .field_count = next - fields,
					 .fields = fields,
				 });
}

static uint32_t push_marker(struct tracee *tracee, uint32_t stack, const char *name)
{
	return stacks_push(&tracee->session->recording->stacks, stack,
			   &(struct frame){ name, .kind = FRAME_MARKER });
}

static void add_sample(struct tracee *tracee, const struct db_call_record *record,
		       const struct named_call *call, const struct asker *asker)
{
	const char *text = call->statement.text;
	uint32_t stack = push_marker(tracee, asker->stack, text);
	struct route route = { "", "" };

	routes_find(tracee, asker->route, &route);
	tracee_add(
		tracee,
		SERIES(METRIC_DB_ROUTE_CALLS, tracee->service, route.method, route.template, text),
		1);
	if (asker->has_asked_before)
		tracee_add(tracee,
			   SERIES(METRIC_DB_ROUTE_REPEATS, tracee->service, route.method,
				  route.template, text),
			   1);
	if (*call->error.text || asker->has_asked_before)
		stack = push_marker(tracee, stack, *call->error.text ? CALL_FAILED : CALL_REPEATED);
	tracee_add_named_stack(tracee, session_event(tracee->session, EVENT_DB),
			       record->line.record.tid, stack, asker->route,
			       MAX(record->line.duration_ns / MICROSECOND, 1));
}

static void add_call(struct call_samples *samples, struct tracee *tracee,
		     const struct db_call_record *record, const struct asker *asker,
		     bool is_sampled)
{
	struct named_call call;

	call_names_find(samples->names, tracee, &record->outcome, &call);
	if (record->is_line)
		add_line(tracee, record, &call, asker);
	if (is_sampled && !call.is_held)
		add_sample(tracee, record, &call, asker);
}

/* Unlike a stack's id, it outlasts the recording. */
static uint64_t hash_lines(const struct stacks *stacks, uint32_t stack)
{
	uint64_t hash = 0;

	for (; stack != STACK_EMPTY; stack = stacks_node(stacks, stack)->caller) {
		struct frame frame = stacks_frame(stacks, stack);

		hash = hash_more(hash, frame.name, strlen(frame.name));
		hash = hash_more(hash, &frame.line, sizeof(frame.line));
	}
	return hash;
}

/* The calls of one write are a batch, which is what a loop of calls should be made into. */
static bool is_repeat(struct call_samples *samples, const struct waker *waker,
		      const struct reply *reply)
{
	struct made_call *made;
	uint64_t before;

	if (samples->made.count >= MAX_MADE)
		table_free(&samples->made);
	made = waker->request
		       ? table_get(&samples->made, &(struct made_key){ waker->request, waker->line,
								       reply->statement })
		       : NULL;
	if (!made)
		return false;
	before = made->sent_at;
	made->sent_at = reply->sent_at;
	return before && before != reply->sent_at;
}

static uint32_t stack_of(struct tracee *tracee, const struct db_wake_record *wake)
{
	uint32_t stack = tracee_stack(tracee, wake->stack);

	return stack == STACK_FAILED ? STACK_EMPTY : stack;
}

static void settle_pairs(struct call_samples *samples, struct tracee *tracee,
			 const struct read *read, struct reply *replies, struct waker *wakers)
{
	const struct db_wake_record *wakes = read->wakes.items;
	const struct db_call_record *calls = read->calls.items;

	for (size_t i = 0; i < read->calls.count; i++)
		replies[i] =
			(struct reply){ calls[i].outcome.statement, calls[i].line.record.time };
	for (size_t i = 0; i < read->wakes.count; i++)
		wakers[i] = (struct waker){ hash_lines(&tracee->session->recording->stacks,
						       stack_of(tracee, &wakes[i])),
					    wakes[i].request };
	askers_pair(&samples->askers, replies, read->calls.count, wakers, read->wakes.count);
	for (size_t i = 0; i < read->calls.count; i++) {
		int index = replies[i].asker;
		struct asker asker = { 0 };

		if (index != NO_ASKER)
			asker = (struct asker){ stack_of(tracee, &wakes[index]), wakes[index].route,
						is_repeat(samples, &wakers[index], &replies[i]) };
		add_call(samples, tracee, &calls[i], &asker, true);
	}
}

static void settle(struct call_samples *samples, struct tracee *tracee, struct read *read)
{
	struct reply *replies = calloc(read->calls.count + 1, sizeof(*replies));
	struct waker *wakers = calloc(read->wakes.count + 1, sizeof(*wakers));

	if (replies && wakers)
		settle_pairs(samples, tracee, read, replies, wakers);
	else
		tracee_count_drops(tracee, DROP_NO_MEMORY, read->calls.count);
	free(replies);
	free(wakers);
	read->calls.count = read->wakes.count = 0;
}

void call_samples_add_call(struct call_samples *samples, struct tracee *tracee,
			   const struct db_call_record *call)
{
	struct read *read;

	/* A window that has spent its allowance ends before BPF is told. */
	if (!call->read_at || call->read_at >= sockets_of(tracee)->process->db.sampled_until) {
		add_call(samples, tracee, call, &(struct asker){ 0 }, false);
		return;
	}
	read = table_get(&samples->reads, &call->line.record.tid);
	if (read && read->time != call->read_at) {
		settle(samples, tracee, read);
		read->time = call->read_at;
	}
	if (!read || !vec_push(&read->calls, *call))
		tracee_count_drops(tracee, DROP_NO_MEMORY, 1);
}

void call_samples_add_wake(struct call_samples *samples, const struct db_wake_record *wake)
{
	struct read *read = table_find(&samples->reads, &wake->record.tid);

	if (read && read->time == wake->read_at && read->wakes.count < MAX_WAKES)
		(void)vec_push(&read->wakes, *wake);
}

void call_samples_settle(struct call_samples *samples, struct tracee *tracee, uint64_t time)
{
	for (uint32_t i = samples->reads.count; i-- > 0;) {
		struct read *read = table_at(&samples->reads, i);

		if (read->time >= time)
			continue;
		settle(samples, tracee, read);
		free_read(read);
		table_remove(&samples->reads, read);
	}
}
