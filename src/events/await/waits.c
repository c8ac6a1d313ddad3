#include "events/await/waits.h"

#include <math.h>
#include <string.h>

#include "events/socket/routes.h"
#include "model/wait_cause.h"
#include "stack.h"

/* Of a window, the least that cut waits must have lasted to be taken for longer than it. */
#define LONG_WAIT_SHARE 0.25
/* Fewer of a handler's start may be chance, and would take far too much off a few short waits. */
#define LEAST_START_SAMPLES 3

struct wait_sum {
	struct wait_key {
		uint64_t route;
		uint32_t stack, tid;
	} key;
	struct tally whole, cut;
	uint64_t cut_age_ns;
	uint64_t first_ns; /* of `whole` */
};

struct route_start {
	uint64_t route;
	uint64_t samples, sampled_ns, first_waits_ns;
	bool is_carried; /* from the flush before */
};

void waits_init(struct waits *waits)
{
	waits->sums = TABLE_OF(struct wait_sum, key);
	waits->starts = TABLE_OF(struct route_start, route);
}

void waits_free(struct waits *waits)
{
	table_free(&waits->sums);
	table_free(&waits->starts);
}

/* Microtasks run as a callback returns, so the native frames show whose callback that was. */
static const char *find_cause(const struct stacks *stacks, uint32_t stack)
{
	static const struct {
		const char *part, *cause;
	} signs[] = {
		{ "Environment::RunTimers", WAITED_FOR_TIMER },
		{ "Environment::CheckImmediate", WAITED_FOR_IMMEDIATE },
		{ "node::fs::", WAITED_FOR_FILE },
		{ "node::cares_wrap::", WAITED_FOR_DNS },
		{ "ThreadPoolWork", WAITED_FOR_POOL },
		{ "uv__work_done", WAITED_FOR_POOL },
		{ "MessagePort::OnMessage", WAITED_FOR_MESSAGE },
		{ "ProcessWrap::OnExit", WAITED_FOR_CHILD },
		{ "node::LibuvStreamWrap::", WAITED_FOR_SOCKET },
		{ "node::ConnectionWrap", WAITED_FOR_SOCKET },
		{ "uv__stream_io", WAITED_FOR_SOCKET },
	};

	for (; stack != STACK_EMPTY; stack = stacks_node(stacks, stack)->caller) {
		struct frame frame = stacks_frame(stacks, stack);

		array_for_each(sign, signs)
			if (frame.kind == FRAME_NATIVE && strstr(frame.name, sign->part))
				return sign->cause;
	}
	return WAITED_FOR_OTHER;
}

/* Only the awaiting functions, which BPF put innermost. `outer` gets the rest. */
static uint32_t awaiters_of(struct tracee *tracee, uint64_t id, uint32_t *outer)
{
	struct stacks *stacks = &tracee->session->recording->stacks;
	uint32_t stack = tracee_stack(tracee, id), awaiters = STACK_EMPTY;
	uint32_t locations[MAX_USER_FRAMES];
	size_t count = 0;

	if (stack == STACK_FAILED)
		return stack;
	for (; stack != STACK_EMPTY && count < ARRAY_SIZE(locations);
	     stack = stacks_node(stacks, stack)->caller) {
		struct frame frame = stacks_frame(stacks, stack);

		if (!frame.awaiting && frame.kind != FRAME_UNNAMED)
			break;
		locations[count++] = stacks_node(stacks, stack)->location;
	}
	while (count)
		awaiters = stacks_push_location(stacks, awaiters, locations[--count]);
	*outer = stack;
	return awaiters;
}

/* NULL where a function has only returned to the one that awaits it. */
static const char *cause_of(const struct stacks *stacks, uint32_t outer, bool was_handed_over)
{
	if (was_handed_over)
		return WAITED_FOR_REQUEST;
	return outer == STACK_EMPTY ? NULL : find_cause(stacks, outer);
}

static uint32_t shape_stack(struct tracee *tracee, const struct tally_key *key)
{
	struct stacks *stacks = &tracee->session->recording->stacks;
	uint32_t outer, stack = awaiters_of(tracee, key->labels[0], &outer);
	const char *marker = WAITED_FOR_NOTHING;

	if (stack == STACK_FAILED)
		return stack;
	if (key->type != TALLY_RUN)
		marker = cause_of(stacks, outer, key->labels[2] & AWAIT_HANDED_OVER);
	else if (key->labels[2] & AWAIT_RESUMED && stack != STACK_EMPTY)
		stack = stacks_node(stacks, stack)->caller;
	if (!marker && stack != STACK_EMPTY)
		return stack;
	return stacks_push(stacks, stack,
			   &(struct frame){ marker ?: WAITED_FOR_NOTHING, .kind = FRAME_MARKER });
}

void waits_count(struct waits *waits, struct tracee *tracee, const struct tally_key *key,
		 const struct tally *tally)
{
	struct wait_key place = {
		key->labels[1],
		shape_stack(tracee, key),
		(uint32_t)key->labels[2],
	};
	struct wait_sum *sum = table_get(&waits->sums, &place);
	struct tally *part;

	if (!sum) {
		tracee_count_drops(tracee, DROP_NO_MEMORY, tally->count);
		return;
	}
	if (key->type == TALLY_CUT_AGE) {
		sum->cut_age_ns += tally->sum;
		return;
	}
	part = key->type == TALLY_CUT_WAIT ? &sum->cut : &sum->whole;
	part->count += tally->count;
	part->sum += tally->sum;
	if (key->type == TALLY_WAIT && key->labels[2] & AWAIT_FIRST)
		sum->first_ns += tally->sum;
}

void waits_count_tick(struct waits *waits, struct tracee *tracee, const struct tick_record *tick)
{
	struct route_start *start;

	/* What a request awaits is seen by the watchpoint. */
	if (!tick->route || tracee_route(tracee, tick->stack, 0))
		return;
	start = table_get(&waits->starts, &tick->route);
	if (!start) {
		tracee_count_drops(tracee, DROP_NO_MEMORY, 1);
		return;
	}
	start->samples++;
	start->sampled_ns += tick->weight * SECOND / tracee->session->options.frequency;
}

/*
 * No microtask marks where a handler first awaits, so its start is part of that wait. Samples tell
 * how much that is for a route, and each line gives up its share.
 */
static double handler_start(const struct waits *waits, const struct wait_sum *sum)
{
	const struct route_start *start = table_find(&waits->starts, &sum->key.route);

	if (!start || start->samples < LEAST_START_SAMPLES || !sum->first_ns)
		return 0;
	return (double)sum->first_ns *
	       fmin((double)start->sampled_ns / (double)start->first_waits_ns, 1);
}

static double mean(uint64_t sum, uint64_t count)
{
	return count ? (double)sum / (double)count : 0;
}

/* Whether that line's waits are longer than the window: none was seen whole. */
static bool outlasts(const struct wait_sum *sum, uint64_t open_ns)
{
	return !sum->whole.count &&
	       mean(sum->cut.sum, sum->cut.count) >= LONG_WAIT_SHARE * (double)open_ns;
}

/*
 * A wait that began before the window lasted at least the part that was seen, and at most its
 * request's age. It is taken to be like the whole ones at its line. Where there are none, it gets
 * its request's age, less that at the route's previous such line.
 */
static double estimate_cut(const struct waits *waits, const struct wait_sum *sum, uint64_t open_ns)
{
	double age = mean(sum->cut_age_ns, sum->cut.count), previous_age = 0, each;

	if (!outlasts(sum, open_ns)) {
		each = fmin(mean(sum->whole.sum, sum->whole.count), age);
	} else {
		table_for_each(const struct wait_sum, other, &waits->sums) {
			double other_age = mean(other->cut_age_ns, other->cut.count);

			/* Closer than that, they are alternatives, not one after the other. */
			if (other->key.route == sum->key.route && outlasts(other, open_ns) &&
			    other_age + (double)open_ns <= age)
				previous_age = fmax(previous_age, other_age);
		}
		each = age - previous_age;
	}
	return fmax(each * (double)sum->cut.count, (double)sum->cut.sum);
}

static void add_to_profile(struct tracee *tracee, struct wait_key key, double ns)
{
	tracee_add_named_stack(tracee, session_event(tracee->session, EVENT_AWAIT), key.tid,
			       key.stack, key.route, llround(ns / MICROSECOND));
}

void waits_flush(struct waits *waits, struct tracee *tracee, uint64_t open_ns)
{
	struct stacks *stacks = &tracee->session->recording->stacks;
	struct route_start *start;

	table_for_each(const struct wait_sum, sum, &waits->sums)
		if ((start = table_find(&waits->starts, &sum->key.route)))
			start->first_waits_ns += sum->first_ns;
	table_for_each(const struct wait_sum, sum, &waits->sums) {
		double running_ns = handler_start(waits, sum);
		struct wait_key running = sum->key;

		add_to_profile(tracee, sum->key,
			       (double)sum->whole.sum - running_ns +
				       estimate_cut(waits, sum, open_ns));
		if (running_ns <= 0)
			continue;
		running.stack =
			stacks_push(stacks, STACK_EMPTY,
				    &(struct frame){ WAITED_FOR_NOTHING, .kind = FRAME_MARKER });
		add_to_profile(tracee, running, running_ns);
	}
	/* A handler's samples can come a flush before the end of its wait. */
	table_for_each(struct route_start, each, &waits->starts) {
		if (each->first_waits_ns || each->is_carried)
			*each = (struct route_start){ each->route };
		else
			each->is_carried = each->samples;
	}
	table_free(&waits->sums);
}

void waits_add_line(struct tracee *tracee, const struct await_line *line)
{
	const struct stacks *stacks = &tracee->session->recording->stacks;
	uint32_t outer, stack = awaiters_of(tracee, line->line.stack, &outer);
	struct field fields[3], *field = fields;
	struct route route;

	if (stack == STACK_FAILED) {
		tracee_count_drops(tracee, DROP_NO_MEMORY, 1);
		return;
	}
	if (routes_find(tracee, line->route, &route)) {
		*field++ = TEXT_FIELD("method", route.method);
		*field++ = TEXT_FIELD("route", route.template);
	}
	*field++ = TEXT_FIELD("waited_for",
			      cause_of(stacks, outer, line->was_handed_over) ?: WAITED_FOR_OTHER);
	tracee_add_event(tracee,
			 &(struct event){
				 .name = event_types[EVENT_AWAIT].name,
				 .time = session_unix_time(tracee->session, line->line.record.time),
				 .duration_ns = line->line.duration_ns,
				 .pid = tracee->pid,
				 .tid = line->line.record.tid,
				 .stack = stack,
				 .field_count = field - fields,
				 .fields = fields,
			 });
}
