#include "report/statements.h"

#include <errno.h>
#include <string.h>

#include "model/db_marks.h"
#include "report/summary.h"

struct line {
	uint32_t function, number;
};

struct use_sum {
	struct use_key {
		const char *service, *route, *statement; /* interned */
		struct line line;
	} key;
	struct statement_use use;
	uint64_t heaviest;
};

static struct line line_of(const struct stacks *stacks, uint32_t stack)
{
	uint32_t place = innermost_application_frame(stacks, stack) ?: stack;
	const struct location *location;

	if (place == STACK_EMPTY)
		return (struct line){ 0 };
	location = stacks_location(stacks, stacks_node(stacks, place)->location);
	return (struct line){ location->function + 1, location->line };
}

bool is_same_line(const struct stacks *stacks, uint32_t a, uint32_t b)
{
	struct line first = line_of(stacks, a), second = line_of(stacks, b);

	return first.function == second.function && first.number == second.number;
}

/* The marker in which `*stack` ends, if it is `wanted` or that is NULL. It is taken off. */
static const char *pop_marker(const struct stacks *stacks, uint32_t *stack, const char *wanted)
{
	struct frame frame;

	if (*stack == STACK_EMPTY)
		return NULL;
	frame = stacks_frame(stacks, *stack);
	if (frame.kind != FRAME_MARKER || (wanted && strcmp(frame.name, wanted) != 0))
		return NULL;
	*stack = stacks_node(stacks, *stack)->caller;
	return frame.name;
}

static bool add_sample(struct table *sums, const struct recording *recording,
		       const struct sample *sample)
{
	const struct process *process = recording_find_process(recording, sample->key.pid);
	const struct stacks *stacks = &recording->stacks;
	uint32_t stack = sample->key.stack;
	bool has_failed = pop_marker(stacks, &stack, CALL_FAILED);
	bool is_repeat = pop_marker(stacks, &stack, CALL_REPEATED);
	const char *statement = pop_marker(stacks, &stack, NULL);
	struct use_key key = { process ? process->service : "",
			       recording_text(recording, sample->key.route), statement,
			       line_of(stacks, stack) };
	struct use_sum *sum = statement ? table_get(sums, &key) : NULL;

	if (!sum)
		return !statement;
	if (sample->weight > sum->heaviest) {
		sum->heaviest = sample->weight;
		sum->use.stack = stack;
	}
	sum->use.service = key.service;
	sum->use.route = key.route;
	sum->use.statement = statement;
	sum->use.weight += sample->weight;
	sum->use.failed_weight += has_failed * sample->weight;
	sum->use.repeated_weight += is_repeat * sample->weight;
	return true;
}

/* Equal weights are ordered by what a saved recording keeps too. */
static int compare_uses(const void *left, const void *right)
{
	const struct statement_use *a = left, *b = right;

	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	return strcmp(a->statement, b->statement) ?: strcmp(a->route, b->route);
}

int summarize_statement_uses(const struct recording *recording, statement_uses *uses)
{
	int profile = recording_find_profile(recording, DB_PROFILE);
	struct table sums = TABLE_OF(struct use_sum, key);
	bool ok = true;

	*uses = (statement_uses){};
	table_for_each(const struct sample, sample, &recording->samples)
		if ((int)sample->key.profile == profile && sample->weight)
			ok &= add_sample(&sums, recording, sample);
	table_for_each(const struct use_sum, sum, &sums)
		ok = ok && vec_push(uses, sum->use);
	vec_sort(uses, compare_uses);
	table_free(&sums);
	return ok ? 0 : -ENOMEM;
}

struct call_rate calls_per_request(const struct metrics *metrics, const char *service,
				   const char *method, const char *route, const char *statement)
{
	struct series_name calls = { METRIC_DB_STATEMENT, service };
	struct call_rate rate = {
		metrics_sum(metrics,
			    SERIES(METRIC_DB_ROUTE_CALLS, service, method, route, statement)),
		metrics_sum(metrics,
			    SERIES(METRIC_DB_ROUTE_REPEATS, service, method, route, statement)),
	};
	double of_all_routes =
		metrics_sum(metrics, SERIES(METRIC_DB_ROUTE_CALLS, service, NULL, NULL, statement));
	uint64_t requests =
		total_latency(metrics, SERIES(METRIC_HTTP_SERVER_DURATION, service, method, route))
			.count;

	calls.labels[metric_label_index(calls.metric, LABEL_DB_TEXT)] = statement;
	rate.seen = rate.sampled / MAX(rate.sampled - rate.repeats, 1);
	if (requests && of_all_routes > 0)
		rate.mean = rate.sampled / of_all_routes *
			    (double)total_latency(metrics, &calls).count / (double)requests;
	return rate;
}
