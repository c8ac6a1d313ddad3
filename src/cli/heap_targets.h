/* The processes of a command that only reads their heaps, and loads no BPF. */
#pragma once

#include "cli/options.h"
#include "model/recording.h"
#include "session/recorder.h"
#include "v8/process.h"

struct heap_target {
	struct v8_process process;
	char *service;
};

typedef VEC(struct heap_target) heap_targets;

/* Of `options` it uses the targets and their name. Returns 0, or the status to exit with. */
int heap_targets_open(struct recorder_options *options, const struct operands *operands,
		      heap_targets *targets, struct error *error);
void heap_targets_close(heap_targets *targets);

struct process heap_target_process(const struct heap_target *target);

/* Around each process's report on standard output. */
void heap_targets_begin_report(bool is_json);
int heap_targets_end_report(struct error *error);
