/* The processes of a command that only reads their heaps, and loads no BPF. */
#pragma once

#include "target/scope.h"
#include "v8/process.h"

struct heap_target {
	struct v8_process process;
	char *service;
};

typedef VEC(struct heap_target) heap_targets;

/* `service` names them all, unless NULL. Fails where none is found. Always close `targets`. */
int heap_targets_open(const struct target_choice *choice, const char *service,
		      heap_targets *targets, struct error *error);
void heap_targets_close(heap_targets *targets);
