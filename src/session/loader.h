/*
 * Loads the families that the chosen events need. Each is a BPF object of its own, so one that the
 * kernel refuses disables only itself. They are verified side by side, on threads of their own,
 * while the caller goes on to read the target's symbols.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "family/family.h"

struct load {
	struct bpf_object_skeleton *skeleton; /* NULL unless the family has one, and is open */
	struct loader *loader;
	pthread_t thread;
	bool has_thread;
	sem_t done;
	int result;
	struct error failure; /* empty unless the family was wanted and failed */
};

struct loader {
	struct session *session;
	struct load loads[FAMILY_COUNT];
	int types_fd;
	char types_path[32];
	pthread_t thread;
	bool has_thread, is_finished;
};

int loader_begin(struct loader *loader, struct session *session, struct error *error);
/* Waits for the rest. It may be called again. */
int loader_finish(struct loader *loader, struct error *error);
/*
 * How often the kernel has not run a tracepoint's program, for any process. It does not while the
 * same program is under way on that CPU, which can be so where system calls' ones are preempted.
 */
uint64_t loader_skipped_runs(const struct loader *loader);
void loader_unload(struct loader *loader);
