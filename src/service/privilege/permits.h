/* Which processes the broker lets the worker look into: the configured targets, and no other. */
#pragma once

#include "base/table.h"
#include "target/scope.h"

struct permits {
	const char *user; /* the worker's, as whom a census runs too; NULL for the default */
	struct target_choice choice; /* without those of its PIDs that have ended */
	/* Until the worker is ready: it may look for the application below an npm that was named.
	 */
	bool is_starting;
	struct table named;    /* when each PID ever named started, so that its reuse is noticed */
	struct table admitted; /* processes that may be read */
	uint32_t next_sweep;   /* the count at which those that have ended are forgotten */
};

void permits_init(struct permits *permits);
void permits_free(struct permits *permits);
/* Withdraws all that was admitted. -ESRCH where `choice` names PIDs and all of them have ended. */
int permits_choose(struct permits *permits, const struct target_choice *choice);

/* These return 0, -EPERM, -ENOEXEC for a process that is not Node, or -ESRCH. */

/* Whether it is among the chosen processes, or was when it was admitted. */
int permits_cover(struct permits *permits, const struct process_id *process);
/* Whether it is also Node now, or was named by its PID. If so it is admitted. */
int permits_admit(struct permits *permits, const struct process_id *process);
/* The same, where an earlier admission stands. */
int permits_require(struct permits *permits, const struct process_id *process);
