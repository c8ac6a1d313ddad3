/* Finds the Node processes of a scope as they appear. */
#pragma once

#include "base/table.h"
#include "target/scope.h"

struct finder {
	const struct target_choice *scope;
	/* Takes the target. Returns -ENOEXEC where it is not Node, and -EAGAIN where it is too
	 * early. */
	int (*attach)(void *context, struct target *target);
	void *context;
	uint64_t min_age;	 /* younger processes wait, so that short-lived ones cost nothing */
	struct table candidates; /* to look at soon */
	struct table settled;	 /* PIDs that need no second look until they exec */
	uint64_t next_scan;
};

/* Sets up all but the first four members. */
void finder_init(struct finder *finder);
void finder_free(struct finder *finder);

void finder_notice_exec(struct finder *finder, pid_t pid);
/* Looks at what is due, until the monotonic `deadline`. Returns when it next has work. */
uint64_t finder_run(struct finder *finder, uint64_t deadline);
/* Leaves a process alone until it is `age` old, if it has not been looked at yet. */
void finder_postpone(struct finder *finder, pid_t pid, uint64_t age);
