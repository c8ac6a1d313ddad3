/* A worker, as its parent sees it. */
#pragma once

#include "service/privilege/permits.h"
#include "service/worker.h"

struct worker_process {
	pid_t pid; /* 0 where none runs */
	int channel;
	bool is_ready, is_retiring;
};

/* Forks one. `brief->channel` is filled in. The child closes `parents_fd`. */
int worker_process_start(struct worker_process *worker, struct worker_brief *brief, int parents_fd,
			 struct error *error);

/* Handles what came on its channel. Returns false once it has ended, or been ended for misbehaving.
 */
bool worker_process_attend(struct worker_process *worker, struct permits *permits);

/* Asks it to end, attends to it meanwhile, and returns its exit status. */
int worker_process_stop(struct worker_process *worker, struct permits *permits);

/* Workers that have been replaced, and are finishing downloads. Past the limit the oldest is ended.
 */
#define MAX_RETIRED_WORKERS 4

struct retired_workers {
	pid_t pids[MAX_RETIRED_WORKERS]; /* the oldest first */
	size_t count;
};

/* Returns once another worker can take its place. */
void worker_process_retire(struct worker_process *worker, struct permits *permits,
			   struct retired_workers *retired);
/* Reaps those that have ended. */
void retired_workers_reap(struct retired_workers *retired);
void retired_workers_end(struct retired_workers *retired);
