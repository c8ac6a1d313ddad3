/* What the user, or the service, asks of a session. */
#pragma once

#include "base/clock.h"
#include "family/event_set.h"
#include "model/census_digest.h"
#include "names/symbolizer.h"
#include "target/scope.h"

#define MAX_ROUTE_PATTERNS 256
/* Names must be read while they are fresh: call session_poll() at least this often. */
#define POLL_INTERVAL (100 * MILLISECOND)

struct session_options {
	struct event_set events;
	uint32_t frequency; /* of CPU samples, per second */
	uint64_t stall_ns;
	enum symbol_source symbols;
	const char *source_map_directory;
	const char *route_patterns[MAX_ROUTE_PATTERNS];
	bool is_held_route[MAX_ROUTE_PATTERNS];
	size_t route_pattern_count;
	double max_overhead;	/* percent of the targets' CPU time; 0 for no limit */
	bool omits_awaits;	/* --no-async */
	bool follows_all_calls; /* to a database: windows of `await` are always needed */
	bool expects_many;	/* processes: maps are sized for a whole host */
	bool reports_exits;	/* as "exit" and "restart" events; they are always counted */
	bool follows_new;      /* processes, so that on_process() also hears of those not watched */
	bool repeats_stalls;   /* one in progress, in each recording, with its length so far */
	bool keeps_readings;   /* from one take to the next, so those that stand can be left out */
	bool loses_privilege;  /* once loaded, so nothing can be loaded later */
	bool explains_startup; /* of a command, until it listens */
	/* If set, growing heaps get a census. It returns a pipe that will have the digest. */
	int (*start_census)(const struct census_order *order);
	/* If set, asked again at each take for a process that it could not name before. */
	bool (*name_service)(pid_t pid, char *name, size_t size);
	/* Called, if set, with each RECORD_EXEC, RECORD_THREADS and RECORD_EXIT. */
	void (*on_process)(void *context, const struct record *record);
	void *context;
};
