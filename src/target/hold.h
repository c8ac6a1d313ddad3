/*
 * Holding nodeprof's own child each time that it starts a thread, so that probes can go on first.
 * Node starts one just before it sets up V8. Its libraries are loaded by then, and no script has
 * run.
 *
 * This uses ptrace. Nothing is written to the child, its own children are not traced, and the
 * kernel lets it go if nodeprof dies.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct hold {
	pid_t pid;
	bool is_traced, is_held, has_execed;
	uint64_t cpu_at_exec; /* what it had used by its latest exec */
};

/* For a child that has yet to exec. Where ptrace is refused, `is_traced` stays false. */
void hold_begin(struct hold *hold, pid_t pid);
/* Returns once it has exec'd or ended. */
void hold_wait_for_exec(struct hold *hold);
/* Passes on its signals, and never waits. True where it is now held. */
bool hold_poll(struct hold *hold);
/* Lets a held child run until it starts another thread. */
void hold_resume(struct hold *hold);
/* Lets it go for good, held or not. */
void hold_release(struct hold *hold);
