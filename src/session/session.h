/* The kernel's side of a recording: BPF programs for a set of events, on any number of processes.
 */
#pragma once

#include "base/clock.h"
#include "family/event_set.h"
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
	size_t route_pattern_count;
	double max_overhead;  /* percent of the targets' CPU time; 0 for no limit */
	bool expects_many;    /* processes: maps are sized for a whole host */
	bool reports_exits;   /* as "exit" events, with `status` or `signal`, and `out_of_memory` */
	bool loses_privilege; /* once loaded, so nothing can be loaded later */
	/* Called when any process execs, if set. */
	void (*on_exec)(void *context, pid_t pid);
	void *context;
};

struct session;
struct tracee;

/* Starts loading. A family that cannot be loaded disables only itself. `options` is copied. */
int session_load(const struct session_options *options, struct session **loaded,
		 struct error *error);
/* Must come before all else but session_attach(), which calls it as late as it can. */
int session_finish_loading(struct session *session, struct error *error);
void session_unload(struct session *session);

/* Takes `target`, whatever the result. -ENOEXEC where it is not Node. `service` may be NULL. */
int session_attach(struct session *session, struct target *target, const char *service,
		   struct error *error);
bool session_is_attached(const struct session *session, pid_t pid);
size_t session_tracee_count(const struct session *session);

/* Readable when session_poll() should not wait for its time. */
int session_fd(const struct session *session);
/* Reads what the kernel has sent, and lets go of processes that exited or exec'd. */
void session_poll(struct session *session);
/* Counts nothing more, and closes what was open. Quick: detaching is left to session_unload(). */
void session_stop(struct session *session);

/* What has been read so far; counts lag by up to a second. */
const struct recording *session_peek(const struct session *session);
/* Everything since the last call, up to this moment, in order. NULL when memory ran out. */
struct recording *session_take(struct session *session);
