/* A worker, as its parent sees it. */
#pragma once

#include "service/privilege/permits.h"
#include "service/worker.h"

struct worker_process {
	pid_t pid; /* 0 where none runs */
	int channel;
	bool is_ready;
};

/* Forks one. `brief->channel` is filled in. The child closes `parents_fd`. */
int worker_process_start(struct worker_process *worker, struct worker_brief *brief, int parents_fd,
			 struct error *error);

/* Handles what came on its channel. Returns false once it has ended, or been ended for misbehaving.
 */
bool worker_process_attend(struct worker_process *worker, struct permits *permits);

/* Asks it to end, attends to it meanwhile, and returns its exit status. */
int worker_process_stop(struct worker_process *worker, struct permits *permits);
