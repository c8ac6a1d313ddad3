#include "events/await/stuck.h"

#include <string.h>

/* As the finding has it. */
#define HUNG_AFTER_SECONDS 2
/* Searches that are called for again and again come more and more seldom. */
#define FIRST_INTERVAL (15 * SECOND)
#define LONGEST_INTERVAL (300 * SECOND)
/* And never take more than one part in so many of a core. */
#define COST_DIVISOR 200

static bool has_hung_request(const struct tracee *tracee)
{
	const struct series *oldest =
		metrics_find(&tracee->session->recording->metrics,
			     SERIES(METRIC_HTTP_OLDEST, tracee->service, tracee->pid_label));

	return oldest && oldest->value >= HUNG_AFTER_SECONDS;
}

void stuck_consider(struct stuck_finder *finder, struct tracee *tracee, struct stuck_pace *pace,
		    bool has_unanswered, uint64_t now)
{
	struct error error;

	if (finder->search || now < pace->next_at || tracee->has_ended)
		return;
	if (!has_unanswered && !has_hung_request(tracee)) {
		if (now > pace->next_at + LONGEST_INTERVAL)
			pace->interval_ns = 0;
		return;
	}
	pace->interval_ns = MIN(MAX(2 * pace->interval_ns, FIRST_INTERVAL), LONGEST_INTERVAL);
	pace->next_at = now + pace->interval_ns;
	*finder = (struct stuck_finder){ NULL, tracee, pace };
	if (stuck_search_start(tracee->target, tracee->session->options.route_patterns,
			       tracee->session->options.route_pattern_count, &finder->search,
			       &error))
		tracee_note(tracee, "%s", error.message);
}

static uint32_t name_stack(struct tracee *tracee, const struct stuck_key *key, uint64_t now)
{
	const struct v8_await_layout *layout = &symbolizer_bpf_layout(tracee->symbolizer)->awaits;
	struct stacks *stacks = &tracee->session->recording->stacks;
	uint32_t stack = STACK_EMPTY;
	/* Names are cached by thread, so a worker is given a number that no thread has. */
	uint32_t tid = layout->main_root - key->isolate < KIB ? tracee->pid
							      : key->isolate / KIB | 1U << 31;

	for (size_t i = MAX_STUCK_FRAMES; i-- > 0;) {
		struct frame frame;

		if (!key->frames[i].kind)
			continue;
		frame = symbolizer_name_awaiter(tracee->symbolizer, tid, now, &key->frames[i]);
		stack = stacks_push(stacks, stack, &frame);
	}
	return stack;
}

static void add_events(struct tracee *tracee, const struct stuck_result *result, uint64_t now)
{
	/* The last search may end after its recording. */
	uint64_t time = MIN(session_unix_time(tracee->session, now),
			    (tracee->session->recording->end ?: UINT64_MAX) - 1);

	table_for_each(const struct stuck_group, group, &result->groups) {
		const struct field fields[] = {
			TEXT_FIELD("method", group->key.method),
			TEXT_FIELD("route", group->key.route),
			INTEGER_FIELD("count", group->count),
		};
		struct event event = { STUCK_EVENT,
				       time,
				       .pid = tracee->pid,
				       .tid = tracee->pid,
				       .stack = name_stack(tracee, &group->key, now),
				       .field_count = ARRAY_SIZE(fields),
				       .fields = fields };

		if (event.stack == STACK_FAILED)
			tracee_count_drops(tracee, DROP_NO_MEMORY, 1);
		else
			tracee_add_event(tracee, &event);
	}
	if (result->left_out)
		tracee_count_drops(tracee, "stuck_groups_full", result->left_out);
	if (result->err)
		tracee_note(tracee, "could not search all of %u for where requests hang: %s.",
			    tracee->pid, strerror(-result->err));
}

void stuck_collect(struct stuck_finder *finder, const struct tracee *tracee, uint64_t patience_ns)
{
	const struct stuck_result *result;
	uint64_t now;

	if (!finder->search || finder->tracee != tracee ||
	    !stuck_search_wait(finder->search, patience_ns))
		return;
	result = stuck_search_result(finder->search);
	now = clock_monotonic();
	add_events(finder->tracee, result, now);
	finder->pace->next_at = MAX(finder->pace->next_at, now + result->cpu_ns * COST_DIVISOR);
	stuck_cancel(finder, tracee);
}

void stuck_cancel(struct stuck_finder *finder, const struct tracee *tracee)
{
	if (finder->tracee != tracee)
		return;
	stuck_search_free(finder->search);
	*finder = (struct stuck_finder){};
}
