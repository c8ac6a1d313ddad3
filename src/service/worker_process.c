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

/* False where it hangs instead. */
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
	}
	return true;
}

int worker_process_stop(struct worker_process *worker, struct permits *permits)
{
	int status = 0;

	if (!worker->pid)
		return EXIT_SUCCESS;
	kill(worker->pid, SIGTERM);
	if (!attend_until_ended(worker, permits, WORKER_STOPPING)) {
		log_warning("killing the worker, which has not got on with stopping for %s.",
			    duration_text(PROGRESS_PATIENCE).text);
		kill(worker->pid, SIGKILL);
		attend_until_ended(worker, permits, WORKER_KILLED);
	}
	waitpid(worker->pid, &status, 0);
	file_close(&worker->channel);
	*worker = (struct worker_process){ .channel = -1 };
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	log_info("the worker was ended by a signal: %s.", strsignal(WTERMSIG(status)));
	return EXIT_FAILURE;
}
