/* What each thread of a Node process is for. Most Node versions name them all alike, so stacks
 * tell. */
#pragma once

#include <sys/types.h>

#include "base/table.h"
#include "model/stacks.h"

struct thread_roles {
	pid_t pid;
	struct table threads;
	uint32_t prune_at;
};

void thread_roles_init(struct thread_roles *roles, pid_t pid);
void thread_roles_free(struct thread_roles *roles);

void thread_roles_learn(struct thread_roles *roles, uint32_t tid, const char *comm,
			const struct stacks *stacks, uint32_t stack);
/* "main", "worker-N", "libuv-pool", "v8-helper", else its name. Valid until the next call of
 * either. */
const char *thread_roles_find(struct thread_roles *roles, uint32_t tid);
