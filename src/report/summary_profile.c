/* The sums over stacks. Each is a pass over the tree's nodes, however deep the stacks are. */
#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "report/summary.h"

static bool is_collector(const char *name)
{
	static const char *const parts[] = {
		"Heap::CollectGarbage",
		"Heap::PerformGarbageCollection",
		"Scaveng",
		"MarkCompact",
		"MarkSweep",
		"IncrementalMarking",
		"ConcurrentMarking",
		"Sweeper",
		"Evacuat",
	};

	if (!strstr(name, "v8::internal::"))
		return false;
	array_for_each(part, parts)
		if (strstr(name, *part))
			return true;
	return false;
}

enum origin frame_origin(const struct frame *frame)
{
	const char *file = frame->file ? frame->file : "";

	switch (frame->kind) {
	case FRAME_JS:
		if (text_starts_with(file, "node:") || text_starts_with(file, "internal/") ||
		    !*file)
			return ORIGIN_NODE;
		return strstr(file, "node_modules/") ? ORIGIN_DEPENDENCY : ORIGIN_APPLICATION;
	case FRAME_KERNEL:
		return ORIGIN_KERNEL;
	case FRAME_UNNAMED:
	case FRAME_MARKER:
		return ORIGIN_UNKNOWN;
	default:
		return is_collector(frame->name) ? ORIGIN_GC : ORIGIN_NATIVE;
	}
}

uint32_t innermost_application_frame(const struct stacks *stacks, uint32_t stack)
{
	for (; stack != STACK_EMPTY; stack = stacks_node(stacks, stack)->caller) {
		struct frame frame = stacks_frame(stacks, stack);

		if (frame.kind == FRAME_JS && frame_origin(&frame) == ORIGIN_APPLICATION)
			break;
	}
	return stack;
}

struct node_sums {
	uint64_t self, total;
	uint64_t charged; /* to a JavaScript frame: its own weight, and its native callees' */
	uint32_t innermost_js, first_child, next_sibling;
	bool is_truncated, is_unnamed;
};

struct line_sum {
	struct {
		uint32_t function, line;
	} key;
	uint64_t weight, heaviest_weight;
	uint32_t heaviest_stack;
};

struct pass {
	const struct stacks *stacks;
	struct node_sums *nodes;
	struct function_cost *costs; /* by function */
	uint64_t *scratch;	     /* likewise; zero between uses */
};

static const struct location *location_of(const struct pass *pass, uint32_t node)
{
	return stacks_location(pass->stacks, stacks_node(pass->stacks, node)->location);
}

static void inherit_from_callers(struct pass *pass, struct profile_summary *summary)
{
	summary->outside_js = pass->nodes[STACK_EMPTY].self;
	for (uint32_t id = 1; id < stacks_count(pass->stacks); id++) {
		struct node_sums *node = &pass->nodes[id];
		struct node_sums *caller = &pass->nodes[stacks_node(pass->stacks, id)->caller];
		struct frame frame = stacks_frame(pass->stacks, id);

		node->innermost_js = frame.kind == FRAME_JS ? id : caller->innermost_js;
		node->is_unnamed = caller->is_unnamed || frame.kind == FRAME_UNNAMED;
		node->is_truncated = caller->is_truncated || (frame.kind == FRAME_MARKER &&
							      !strcmp(frame.name, NAME_TRUNCATED));
		node->next_sibling = caller->first_child;
		caller->first_child = id;

		if (node->innermost_js != id)
			node->charged += node->self;
		if (node->innermost_js)
			pass->nodes[node->innermost_js].charged += node->self;
		else
			summary->outside_js += node->self;
		summary->unnamed += node->is_unnamed ? node->self : 0;
		summary->truncated += node->is_truncated ? node->self : 0;
	}
}

/* Walks the tree, counting a function only at its outermost call. */
static void add_totals(struct pass *pass)
{
	uint64_t *open_calls = pass->scratch;

	for (uint32_t id = stacks_count(pass->stacks) - 1; id > 0; id--) {
		pass->nodes[id].total += pass->nodes[id].self;
		pass->nodes[stacks_node(pass->stacks, id)->caller].total += pass->nodes[id].total;
	}
	for (uint32_t id = pass->nodes[STACK_EMPTY].first_child; id;) {
		uint32_t function = location_of(pass, id)->function;
		uint32_t next = pass->nodes[id].first_child;

		if (open_calls[function]++ == 0)
			pass->costs[function].total += pass->nodes[id].total;
		for (; id && !next; id = stacks_node(pass->stacks, id)->caller) {
			open_calls[location_of(pass, id)->function]--;
			next = pass->nodes[id].next_sibling;
		}
		id = next;
	}
}

static int add_selves(struct pass *pass)
{
	struct table lines = TABLE_OF(struct line_sum, key);
	uint64_t *hottest = pass->scratch;

	for (uint32_t id = 1; id < stacks_count(pass->stacks); id++) {
		const struct location *location = location_of(pass, id);
		struct function_cost *cost = &pass->costs[location->function];
		struct line_sum wanted = { { location->function, location->line } }, *line;
		uint64_t weight = pass->nodes[id].charged;

		if (!weight)
			continue;
		line = table_get(&lines, &wanted.key);
		if (!line) {
			table_free(&lines);
			return -ENOMEM;
		}
		cost->self += weight;
		cost->tiers[location->tier] += weight;
		line->weight += weight;
		if (weight > line->heaviest_weight) {
			line->heaviest_weight = weight;
			line->heaviest_stack = id;
		}
	}
	table_for_each(const struct line_sum, line, &lines) {
		if (line->weight > hottest[line->key.function]) {
			hottest[line->key.function] = line->weight;
			pass->costs[line->key.function].hottest_stack = line->heaviest_stack;
		}
	}
	table_free(&lines);
	return 0;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function_cost *a = left, *b = right;

	if (a->self != b->self)
		return COMPARE(b->self, a->self);
	return a->total != b->total ? COMPARE(b->total, a->total)
				    : COMPARE(a->function, b->function);
}

static int sum_functions(struct pass *pass, struct profile_summary *summary)
{
	inherit_from_callers(pass, summary);
	add_totals(pass);
	if (add_selves(pass))
		return -ENOMEM;
	for (uint32_t function = 0; function < pass->stacks->functions.count; function++) {
		pass->costs[function].function = function;
		if (pass->costs[function].total &&
		    !vec_push(&summary->functions, pass->costs[function]))
			return -ENOMEM;
	}
	vec_sort(&summary->functions, compare_functions);
	return 0;
}

static int compare_routes(const void *left, const void *right)
{
	const struct route_cost *a = left, *b = right;

	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	return strcmp(a->key.route, b->key.route) ?: strcmp(a->key.service, b->key.service);
}

static const char *service_of(const struct recording *recording, const struct sample *sample)
{
	const struct process *process = recording_find_process(recording, sample->key.pid);

	return process ? process->service : "";
}

static bool is_chosen(const struct recording *recording, const struct sample *sample,
		      uint32_t profile, const char *service)
{
	return sample->key.profile == profile &&
	       (!service || strcmp(service_of(recording, sample), service) == 0);
}

static int sum_routes(const struct recording *recording, const char *service,
		      struct profile_summary *summary)
{
	struct table routes = TABLE_OF(struct route_cost, key);
	bool ok = true;

	table_for_each(const struct sample, sample, &recording->samples) {
		const char *route = recording_text(recording, sample->key.route);
		struct route_cost *cost;

		if (!ok || !is_chosen(recording, sample, summary->profile, service))
			continue;
		if (!*route) {
			summary->without_route += sample->weight;
			continue;
		}
		/* Both are interned, so that the pointers are a key. */
		cost = table_get(
			&routes,
			&(struct route_cost){ { service_of(recording, sample), route } }.key);
		ok = cost != NULL;
		if (cost)
			cost->weight += sample->weight;
	}
	table_for_each(const struct route_cost, cost, &routes)
		ok = ok && vec_push(&summary->routes, *cost);
	table_free(&routes);
	vec_sort(&summary->routes, compare_routes);
	return ok ? 0 : -ENOMEM;
}

int summarize_service_profile(const struct recording *recording, uint32_t profile,
			      const char *service, struct profile_summary *summary)
{
	const struct stacks *stacks = &recording->stacks;
	struct pass pass = {
		.stacks = stacks,
		.nodes = calloc(stacks_count(stacks), sizeof(*pass.nodes)),
		.costs = calloc(stacks->functions.count + 1, sizeof(*pass.costs)),
		.scratch = calloc(stacks->functions.count + 1, sizeof(*pass.scratch)),
	};
	int err = -ENOMEM;

	*summary = (struct profile_summary){ profile };
	if (pass.nodes && pass.costs && pass.scratch) {
		table_for_each(const struct sample, sample, &recording->samples) {
			if (!is_chosen(recording, sample, profile, service))
				continue;
			pass.nodes[sample->key.stack].self += sample->weight;
			summary->total += sample->weight;
		}
		err = sum_functions(&pass, summary);
	}
	free(pass.nodes);
	free(pass.costs);
	free(pass.scratch);
	return err ? err : sum_routes(recording, service, summary);
}

int summarize_profile(const struct recording *recording, uint32_t profile,
		      struct profile_summary *summary)
{
	return summarize_service_profile(recording, profile, NULL, summary);
}

void profile_summary_free(struct profile_summary *summary)
{
	vec_free(&summary->functions);
	vec_free(&summary->routes);
}
