/* The kernel's side of a recording: BPF programs for a set of events, on any number of processes.
 */
#pragma once

#include "family/options.h"

struct session;

/* Starts loading. A family that cannot be loaded disables only itself. `options` is copied. */
int session_load(const struct session_options *options, struct session **loaded,
		 struct error *error);
/* Must come before all else but session_attach(), which calls it as late as it can. */
int session_finish_loading(struct session *session, struct error *error);
void session_unload(struct session *session);

/* Takes `target`, whatever the result. -ENOEXEC where it is not Node. `service` may be NULL. */
int session_attach(struct session *session, struct target *target, const char *service,
		   struct error *error);
bool session_has_tracees(const struct session *session);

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
