/* The kernel's side of a recording: BPF programs for a set of events, on any number of processes.
 */
#pragma once

#include "base/clock.h"
#include "probe/events.h"
#include "sym/symbolizer.h"
#include "target/scope.h"

#define MAX_ROUTE_PATTERNS 256
/* Names must be read while they are fresh: call probe_poll() at least this often. */
#define POLL_INTERVAL (100 * MILLISECOND)

struct probe_options {
	struct event_set events;
	uint32_t frequency; /* of CPU samples, per second */
	uint64_t stall_ns;
	enum symbol_source symbols;
	const char *source_map_directory;
	const char *route_patterns[MAX_ROUTE_PATTERNS];
	size_t route_pattern_count;
	double max_overhead;  /* percent of the targets' CPU time; 0 for no limit */
	bool expects_many;    /* processes: maps are sized for a whole host */
	bool reports_exits;   /* as "exit" events, with `status` or `signal`, and `out_of_memory` */
	bool loses_privilege; /* once loaded, so nothing can be loaded later */
	/* Called when any process execs, if set. */
	void (*on_exec)(void *context, pid_t pid);
	void *context;
};

struct probe;
struct tracee;

/* Starts loading. A family that cannot be loaded disables only itself. `options` is copied. */
int probe_load(const struct probe_options *options, struct probe **loaded, struct error *error);
/* Must come before all else but probe_attach(), which calls it as late as it can. */
int probe_finish_loading(struct probe *probe, struct error *error);
void probe_unload(struct probe *probe);

/* Takes `target`, whatever the result. -ENOEXEC where it is not Node. `service` may be NULL. */
int probe_attach(struct probe *probe, struct target *target, const char *service,
		 struct error *error);
bool probe_is_attached(const struct probe *probe, pid_t pid);
size_t probe_tracee_count(const struct probe *probe);

/* Readable when probe_poll() should not wait for its time. */
int probe_fd(const struct probe *probe);
/* Reads what the kernel has sent, and lets go of processes that exited or exec'd. */
void probe_poll(struct probe *probe);
/* Counts nothing more, and closes what was open. Quick: detaching is left to probe_unload(). */
void probe_stop(struct probe *probe);

/* What has been read so far; counts lag by up to a second. */
const struct recording *probe_peek(const struct probe *probe);
/* Everything since the last call, up to this moment, in order. NULL when memory ran out. */
struct recording *probe_take(struct probe *probe);
