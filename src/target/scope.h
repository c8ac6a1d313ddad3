/* Which processes the user means. */
#pragma once

#include "target/target.h"

#define MAX_TARGETS 1024
#define MIN_NODE_CODE (4 * MIB)

/* Exactly one of pids, unit, cgroup, all and command is set. */
struct target_choice {
	pid_t pids[MAX_TARGETS];
	size_t pid_count;
	bool children;
	const char *unit, *cgroup;
	bool all;
	char **command;
};

/* Does what scope_contains() needs privilege for. Call it before giving that up. */
void scope_prepare(const struct target_choice *choice);
/* A command is in no scope until it has been started, and its PID put in `pids`. */
bool scope_contains(const struct target_choice *choice, pid_t pid);
/* Whether `cgroup`, as proc_cgroup_read() gives it, is within the chosen unit or cgroup. */
bool scope_contains_cgroup(const struct target_choice *choice, const char *cgroup);

/* Rules out nearly every other program without reading a file: V8 is many megabytes of code. */
bool target_may_be_node(const struct target *target);
