#include "v8/starting.h"

#include "base/clock.h"
#include "sym/node_binary.h"
#include "v8/isolate.h"

/* A program that embeds Node may have a platform of its own, and never set up Node's. */
#define LONGEST_START (2 * SECOND)

static bool has_threads(pid_t pid)
{
	pid_list tids = { 0 };
	bool has_several = !proc_list_threads(pid, &tids) && tids.count > 1;

	vec_free(&tids);
	return has_several;
}

/* The platform's first member is the flag `initialized_`. */
static bool lacks_platform(const struct module *node, struct memory *memory)
{
	struct symbol platform;
	uint8_t is_initialized;

	return !binary_find_symbol(node->binary, SYMBOLS_EXPORTED, NODE_PLATFORM_SYMBOL,
				   &platform) &&
	       !memory_read(memory, node->bias + platform.address, &is_initialized, 1) &&
	       !is_initialized;
}

bool node_is_starting(struct target *target)
{
	bool is_starting = !has_threads(target->id.pid);
	const struct module *node;
	struct modules *modules;

	if ((!is_starting && proc_age_ns(target->id.start_ticks) > LONGEST_START) ||
	    modules_open(target, &modules))
		return false;
	node = node_module_find(modules);
	is_starting = node && (is_starting || lacks_platform(node, &target->memory));
	modules_close(modules);
	return is_starting;
}
