#include "sym/symbolizer.h"

#include <stdlib.h>

#include "base/clock.h"
#include "sym/node_binary.h"
#include "sym/perf_map.h"

/* A process that has just started, or been told to at run time, may make its map later. */
#define PERF_MAP_RETRY SECOND

struct symbolizer {
	struct target *target;
	struct symbolizer_options options;
	struct modules *modules;
	const struct module *node;
	struct perf_map *perf_map;
	uint64_t perf_map_checked_at;
	struct error perf_map_error;
};

static void warn(const struct symbolizer *symbolizer, const char *message)
{
	symbolizer->options.warn(symbolizer->options.context, message);
}

static void read_perf_map(struct symbolizer *symbolizer)
{
	struct error error;

	symbolizer->perf_map_checked_at = clock_monotonic();
	if (!symbolizer->perf_map &&
	    perf_map_open(symbolizer->target, &symbolizer->perf_map, &symbolizer->perf_map_error))
		return;
	if (perf_map_catch_up(symbolizer->perf_map, &error))
		warn(symbolizer, error.message);
}

int symbolizer_open(struct target *target, const struct symbolizer_options *options,
		    struct symbolizer **opened, struct error *error)
{
	struct symbolizer *symbolizer = calloc(1, sizeof(*symbolizer));

	if (!symbolizer || modules_open(target, &symbolizer->modules)) {
		free(symbolizer);
		return fail_no_memory(error);
	}
	symbolizer->target = target;
	symbolizer->options = *options;
	symbolizer->node = node_module_find(symbolizer->modules);
	if (!symbolizer->node) {
		symbolizer_close(symbolizer);
		return fail(error, -ENOEXEC, "%d is not a Node.js process.", target->id.pid);
	}
	read_perf_map(symbolizer);
	*opened = symbolizer;
	return 0;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	perf_map_close(symbolizer->perf_map);
	modules_close(symbolizer->modules);
	free(symbolizer);
}

struct modules *symbolizer_modules(const struct symbolizer *symbolizer)
{
	return symbolizer->modules;
}

const struct module *symbolizer_node_module(const struct symbolizer *symbolizer)
{
	return symbolizer->node;
}

const char *symbolizer_node_version(const struct symbolizer *symbolizer)
{
	(void)symbolizer;
	return "";
}

void symbolizer_catch_up(struct symbolizer *symbolizer, uint64_t captured_at)
{
	if (captured_at >=
	    symbolizer->perf_map_checked_at + (symbolizer->perf_map ? 0 : PERF_MAP_RETRY))
		read_perf_map(symbolizer);
}

size_t symbolizer_name(struct symbolizer *symbolizer, const struct stack_record *stack,
		       size_t index, struct frame frames[MAX_INLINED_FRAMES])
{
	/* A return address may be the first byte of the next function. */
	uint64_t address = stack->user[index].pc - (index > 0);

	if (modules_name_address(symbolizer->modules, address, frames))
		return 1;
	if (!symbolizer->perf_map)
		warn(symbolizer, symbolizer->perf_map_error.message);
	else if (perf_map_find(symbolizer->perf_map, address, stack->record.time, frames))
		return 1;
	frames[0] = (struct frame){ .name = NAME_UNKNOWN, .kind = FRAME_UNNAMED };
	return 1;
}
