#include "model/stacks.h"

void stacks_init(struct stacks *stacks)
{
	strings_init(&stacks->strings);
	stacks->functions = SET_OF(struct function);
	stacks->locations = SET_OF(struct location);
	stacks->nodes = SET_OF(struct stack_node);
}

void stacks_free(struct stacks *stacks)
{
	strings_free(&stacks->strings);
	table_free(&stacks->functions);
	table_free(&stacks->locations);
	table_free(&stacks->nodes);
}

static uint32_t intern(struct table *set, const void *value)
{
	const void *entry = table_get(set, value);

	return entry ? table_index(set, entry) : STACK_FAILED;
}

uint32_t stacks_add_location(struct stacks *stacks, const struct frame *frame)
{
	struct function function = {
		.name = strings_intern(&stacks->strings, frame->name),
		.file = strings_intern(&stacks->strings, frame->file),
		.line = frame->function_line,
		.column = frame->function_column,
		.kind = frame->kind,
	};
	struct location location = { .line = frame->line,
				     .tier = frame->tier,
				     .inlined = frame->inlined,
				     .awaiting = frame->awaiting };

	if (function.name == STRING_FAILED || function.file == STRING_FAILED)
		return STACK_FAILED;
	location.function = intern(&stacks->functions, &function);
	return location.function == STACK_FAILED ? STACK_FAILED
						 : intern(&stacks->locations, &location);
}

uint32_t stacks_push_location(struct stacks *stacks, uint32_t caller, uint32_t location)
{
	uint32_t index;

	if (caller == STACK_FAILED || location == STACK_FAILED)
		return STACK_FAILED;
	index = intern(&stacks->nodes, &(struct stack_node){ caller, location });
	return index == STACK_FAILED ? STACK_FAILED : index + 1;
}

uint32_t stacks_push(struct stacks *stacks, uint32_t caller, const struct frame *frame)
{
	return stacks_push_location(stacks, caller, stacks_add_location(stacks, frame));
}

struct frame stacks_location_frame(const struct stacks *stacks, uint32_t location)
{
	const struct location *where = stacks_location(stacks, location);
	const struct function *function = stacks_function(stacks, where->function);

	return (struct frame){
		.name = strings_text(&stacks->strings, function->name),
		.file = strings_text(&stacks->strings, function->file),
		.function_line = function->line,
		.function_column = function->column,
		.line = where->line,
		.kind = function->kind,
		.tier = where->tier,
		.inlined = where->inlined,
		.awaiting = where->awaiting,
	};
}

struct frame stacks_frame(const struct stacks *stacks, uint32_t stack)
{
	return stacks_location_frame(stacks, stacks_node(stacks, stack)->location);
}

uint32_t stacks_innermost_js(const struct stacks *stacks, uint32_t stack)
{
	while (stack != STACK_EMPTY && stacks_frame(stacks, stack).kind != FRAME_JS)
		stack = stacks_node(stacks, stack)->caller;
	return stack;
}

static bool cover_all_ids(struct stack_importer *importer)
{
	while (importer->nodes.count < stacks_count(importer->from))
		if (!vec_push(&importer->nodes, importer->nodes.count ? 0 : STACK_EMPTY + 1))
			return false;
	while (importer->locations.count < importer->from->locations.count)
		if (!vec_push(&importer->locations, 0))
			return false;
	return true;
}

static uint32_t import_location(struct stack_importer *importer, uint32_t location)
{
	uint32_t *known = &importer->locations.items[location];

	if (!*known) {
		struct frame frame = stacks_location_frame(importer->from, location);

		*known = stacks_add_location(importer->to, &frame) + 1;
	}
	return *known - 1;
}

uint32_t stack_import(struct stack_importer *importer, uint32_t stack)
{
	uint32_t copy;

	if (stack == STACK_FAILED || !cover_all_ids(importer))
		return STACK_FAILED;
	importer->path.count = 0;
	for (; !importer->nodes.items[stack]; stack = stacks_node(importer->from, stack)->caller)
		if (!vec_push(&importer->path, stack))
			return STACK_FAILED;

	/* STACK_FAILED plus one is 0, so a failure is not remembered. */
	copy = importer->nodes.items[stack] - 1;
	while (importer->path.count) {
		stack = importer->path.items[--importer->path.count];
		copy = stacks_push_location(
			importer->to, copy,
			import_location(importer, stacks_node(importer->from, stack)->location));
		importer->nodes.items[stack] = copy + 1;
	}
	return copy;
}

void stack_importer_free(struct stack_importer *importer)
{
	vec_free(&importer->nodes);
	vec_free(&importer->locations);
	vec_free(&importer->path);
}
