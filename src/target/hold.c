#include "target/hold.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* A stop is a signal's number, with the kind of event above it where there is one. */
#define NO_STOP 0
#define EVENT_OF(stop) ((stop) >> 8)

/* An exit is left for launch_wait() to collect. */
static int next_stop(struct hold *hold, int options)
{
	siginfo_t info = { 0 };

	if (TEMP_FAILURE_RETRY(waitid(P_PID, hold->pid, &info, WEXITED | WNOWAIT | options)) ||
	    (info.si_pid && info.si_code != CLD_TRAPPED))
		hold->is_traced = false;
	return hold->is_traced ? info.si_status : NO_STOP;
}

/* The signal that was on its way, or 0. */
static long signal_of(int stop)
{
	return EVENT_OF(stop) ? 0 : stop;
}

/* The kernel starts it traced, and stopped. */
static void release_new_thread(const struct hold *hold)
{
	unsigned long tid;
	int status;

	if (!ptrace(PTRACE_GETEVENTMSG, hold->pid, 0L, &tid) &&
	    TEMP_FAILURE_RETRY(waitpid((pid_t)tid, &status, __WALL)) > 0 && WIFSTOPPED(status))
		ptrace(PTRACE_DETACH, (pid_t)tid, 0L, signal_of(status >> 8));
}

static void detach(struct hold *hold, int stop)
{
	if (EVENT_OF(stop) == PTRACE_EVENT_CLONE)
		release_new_thread(hold);
	ptrace(PTRACE_DETACH, hold->pid, 0L, signal_of(stop));
	hold->is_traced = hold->is_held = false;
}

static void handle_stop(struct hold *hold, int stop)
{
	switch (EVENT_OF(stop)) {
	case PTRACE_EVENT_CLONE:
		release_new_thread(hold);
		hold->is_held = true;
		return;
	case PTRACE_EVENT_STOP: /* by job control, and it stays so */
		detach(hold, stop);
		return;
	case PTRACE_EVENT_EXEC:
		hold->has_execed = true;
		hold->cpu_at_exec = clock_process_cpu(hold->pid);
	}
	ptrace(PTRACE_CONT, hold->pid, 0L, signal_of(stop));
}

void hold_begin(struct hold *hold, pid_t pid)
{
	long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE;

	*hold = (struct hold){ pid, .is_traced = !ptrace(PTRACE_SEIZE, pid, 0L, options) };
}

void hold_wait_for_exec(struct hold *hold)
{
	for (int stop; hold->is_traced && !hold->has_execed && (stop = next_stop(hold, 0));)
		handle_stop(hold, stop);
}

bool hold_poll(struct hold *hold)
{
	for (int stop; hold->is_traced && !hold->is_held && (stop = next_stop(hold, WNOHANG));)
		handle_stop(hold, stop);
	return hold->is_held;
}

void hold_resume(struct hold *hold)
{
	hold->is_held = false;
	ptrace(PTRACE_CONT, hold->pid, 0L, 0L);
}

void hold_release(struct hold *hold)
{
	if (hold->is_held)
		detach(hold, NO_STOP);
	else if (hold->is_traced && !ptrace(PTRACE_INTERRUPT, hold->pid, 0L, 0L))
		detach(hold, next_stop(hold, 0));
	hold->is_traced = false;
}
