#include "service/worker_process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "service/notify.h"
#include "service/privilege/broker.h"
#include "service/progress.h"

__attribute__((noreturn)) static void become_worker(const struct worker_brief *brief)
{
	struct error error = { "" };
	int err = worker_run(brief, &error);

	if (err)
		log_info("%s", error.message);
	_exit(err ? EXIT_FAILURE : EXIT_SUCCESS);
}

int worker_process_start(struct worker_process *worker, struct worker_brief *brief, int parents_fd,
			 struct error *error)
{
	int ends[2] = { -1, -1 }, err = 0;
	pid_t pid = -1;

	/* The parent's end never blocks, or a worker could hang it by not reading. */
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ||
	    fcntl(ends[0], F_SETFL, O_NONBLOCK) || (pid = fork()) < 0)
		err = fail(
			error, -errno,
			"cannot start the worker: %s. Check the limits on tasks and descriptors.",
			strerror(errno));
	if (pid == 0) {
		close(parents_fd);
		close(ends[0]);
		brief->channel = ends[1];
		become_worker(brief);
	}
	file_close(&ends[1]);
	if (err)
		file_close(&ends[0]);
	*worker = (struct worker_process){ MAX(pid, 0), ends[0] };
	return err;
}

bool worker_process_attend(struct worker_process *worker, struct permits *permits)
{
	int result = broker_serve(permits, worker->channel);

	if (result == REQUEST_ALIVE)
		notify_watchdog();
	if (result == REQUEST_READY) {
		worker->is_ready = true;
		permits->is_starting = false;
	}
	if (result >= 0)
		return true;
	if (result != -EPIPE) {
		log_warning("ending the worker, whose channel failed: %s.", strerror(-result));
		kill(worker->pid, SIGKILL);
	}
	file_close(&worker->channel);
	return false;
}

/* Or until it says that it can be replaced. False where it hangs instead. */
static bool attend_until_ended(struct worker_process *worker, struct permits *permits,
			       enum worker_phase phase)
{
	struct progress progress;
	siginfo_t ended = { 0 };

	progress_begin(&progress, worker->pid, phase);
	while (!waitid(P_PID, worker->pid, &ended, WEXITED | WNOHANG | WNOWAIT) && !ended.si_pid) {
		if (!progress_check(&progress))
			return false;
		if (poll(&(struct pollfd){ worker->channel, POLLIN }, 1, 5) > 0)
			worker_process_attend(worker, permits);
		if (worker->is_ready && worker->is_retiring)
			break;
	}
	return true;
}

static void ask_to_end(struct worker_process *worker, struct permits *permits, int signal)
{
	kill(worker->pid, signal);
	if (attend_until_ended(worker, permits, WORKER_STOPPING))
		return;
	log_warning("killing the worker, which has not got on with stopping for %s.",
		    duration_text(PROGRESS_PATIENCE).text);
	worker->is_retiring = false;
	kill(worker->pid, SIGKILL);
	attend_until_ended(worker, permits, WORKER_KILLED);
}

static void forget(struct worker_process *worker)
{
	file_close(&worker->channel);
	*worker = (struct worker_process){ .channel = -1 };
}

static int reap(struct worker_process *worker)
{
	int status = 0;

	waitpid(worker->pid, &status, 0);
	forget(worker);
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	log_info("the worker was ended by a signal: %s.", strsignal(WTERMSIG(status)));
	return EXIT_FAILURE;
}

int worker_process_stop(struct worker_process *worker, struct permits *permits)
{
	if (!worker->pid)
		return EXIT_SUCCESS;
	ask_to_end(worker, permits, SIGTERM);
	return reap(worker);
}

static void remove_retired(struct retired_workers *retired, size_t index)
{
	memmove(&retired->pids[index], &retired->pids[index + 1],
		(--retired->count - index) * sizeof(pid_t));
}

static void end_oldest_retired(struct retired_workers *retired)
{
	kill(retired->pids[0], SIGKILL);
	waitpid(retired->pids[0], NULL, 0);
	remove_retired(retired, 0);
}

void worker_process_retire(struct worker_process *worker, struct permits *permits,
			   struct retired_workers *retired)
{
	if (!worker->pid)
		return;
	worker->is_ready = false;
	worker->is_retiring = true;
	ask_to_end(worker, permits, SIGNAL_RETIRE);
	if (!worker->is_ready || !worker->is_retiring) {
		reap(worker);
		return;
	}
	retired_workers_reap(retired);
	if (retired->count == MAX_RETIRED_WORKERS) {
		log_warning("ending a download that has lasted through %d reloads, the limit.",
			    MAX_RETIRED_WORKERS);
		end_oldest_retired(retired);
	}
	retired->pids[retired->count++] = worker->pid;
	forget(worker);
}

void retired_workers_reap(struct retired_workers *retired)
{
	for (size_t i = retired->count; i-- > 0;)
		if (waitpid(retired->pids[i], NULL, WNOHANG))
			remove_retired(retired, i);
}

void retired_workers_end(struct retired_workers *retired)
{
	while (retired->count)
		end_oldest_retired(retired);
}
