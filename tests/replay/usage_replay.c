#include "replay/usage_replay.h"

#include <stdio.h>
#include <string.h>

#include "v8/usage.h"
#include "v8/uv_handles.h"

#define UNIT (64 * KIB)
#define MOST_HANDLES 1000

/* The workload allocates a little after it has looked, which can change the rounding. */
static long in_units(uint64_t bytes, long expected)
{
	long units = (long)((bytes + UNIT / 2) / UNIT);

	return labs(units - expected) <= 1 ? expected : units;
}

void usage_replay_describe(struct heap_replay *replay, const char *expectation, char *text,
			   size_t size)
{
	struct v8_heap reader = { &replay->memory };
	struct uv_loop_counts loop;
	struct v8_meter meter;
	struct v8_usage usage;
	char name[32] = "", *rest;
	long said[3];

	*text = '\0';
	sscanf(expectation, USAGE_PREFIX "%31s", name);
	rest = strchrnul(expectation + strlen(USAGE_PREFIX), ' ');
	array_for_each(number, said)
		*number = strtol(rest, &rest, 10);
	if (v8_meter_derive(&reader, &replay->source.isolate, &meter, NULL) ||
	    v8_usage_read(&replay->memory, &meter, &usage) ||
	    uv_loop_count(&reader, &meter.isolate, MOST_HANDLES, &loop))
		return;
	if (strcmp(name, "external") == 0)
		snprintf(text, size, USAGE_PREFIX "%s %ld", name,
			 in_units(usage.external, said[0]));
	for (size_t type = 0; type < UV_HANDLE_TYPES; type++)
		if (strcmp(name, uv_handle_name(type) ?: "") == 0)
			snprintf(text, size, USAGE_PREFIX "%s %lu", name, loop.handles[type]);
	array_for_each(space, usage.spaces)
		if (space->name && strcmp(name, space->name) == 0)
			snprintf(text, size, USAGE_PREFIX "%s %ld %ld %ld", name,
				 in_units(space->total, said[0]), in_units(space->used, said[1]),
				 in_units(space->available, said[2]));
}
