/* Takes a census of each heap of a process. */
#pragma once

#include "model/process_census.h"
#include "v8/process.h"

/*
 * `snapshot` is the path for the main thread's graph, or NULL; a worker's has the thread's label
 * before the extension. A heap that cannot be counted has its `failure` set, and is no error here.
 */
int heap_survey(struct v8_process *process, const char *snapshot, struct process_census *census,
		struct error *error);
