/* A task iterator's program, run on each thread of a watched process. It needs no privilege. */
#pragma once

#include "family/family.h"

struct thread_visit {
	struct bpf_link *link;
	uint64_t due; /* a second after the last run, unless its owner makes it sooner */
};

int thread_visit_open(struct thread_visit *visit, const struct tracee *tracee,
		      const struct bpf_program *program, struct error *error);
void thread_visit_close(struct thread_visit *visit);

/* These return once all threads have been visited. A failure is counted and warned of. */
void thread_visit_run(struct thread_visit *visit, struct tracee *tracee);
void thread_visit_run_if_due(struct thread_visit *visit, struct tracee *tracee, uint64_t now);
