/*
 * Tells a slow worker from a hung one while it starts or stops. It sends no heartbeat then, and
 * attaching or detaching the probes of many processes can outlast systemd's watchdog. So its parent
 * watches from outside, and feeds the watchdog for as long as the worker gets on.
 */
#pragma once

#include "base/clock.h"

#define PROGRESS_INTERVAL_MS 250
/* With no progress for this long, a worker counts as hung. */
#define PROGRESS_PATIENCE (30 * SECOND)

/* What shows progress depends on what the worker is doing. */
enum worker_phase {
	WORKER_STARTING, /* it holds more descriptors and threads than ever before */
	WORKER_STOPPING, /* it holds fewer */
	WORKER_KILLED,	 /* it uses CPU time, which is the kernel detaching what was left */
};

struct progress {
	pid_t pid;
	enum worker_phase phase;
	int64_t best;
	uint64_t advanced_at, checked_at;
};

void progress_begin(struct progress *progress, pid_t pid, enum worker_phase phase);
/* To be called at least every PROGRESS_INTERVAL_MS. False once the worker counts as hung. */
bool progress_check(struct progress *progress);
