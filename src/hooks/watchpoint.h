/*
 * The privileged step of watching writes to one word, by one thread, with a debug register. The
 * service leaves it to its broker. It changes no code, and the thread gets no signal.
 */
#pragma once

#include "target/access.h"

struct watchpoint_request {
	struct process_id process;
	pid_t tid;
	uint64_t address;
};

/* Both return a perf event that runs no program yet, or a negative errno. */
int watchpoint_open(const struct watchpoint_request *request);
int watchpoint_open_directly(const struct watchpoint_request *request);

/* From now on watchpoint_open() asks `delegate`. */
void watchpoint_delegate_to(int (*delegate)(const struct watchpoint_request *request));
