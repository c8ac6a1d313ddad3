/* Starting and ending a live command. */
#include "cli/live.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "base/log.h"
#include "cli/command.h"
#include "target/launch.h"

static atomic_int is_interrupted, command_pid, signal_to_pass;

/* A signal that comes while nodeprof attaches waits here until the command's PID is known. */
static void pass_signal_on(void)
{
	pid_t pid = command_pid;
	int number = pid ? atomic_exchange(&signal_to_pass, 0) : 0;

	if (number)
		kill(pid, number);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	(void)context;
	is_interrupted = true;
	/* A command that nodeprof started is told what nodeprof is told. The terminal tells both
	 * itself, once the command is there. */
	if (!command_pid || info->si_code != SI_KERNEL) {
		signal_to_pass = number;
		pass_signal_on();
	}
	errno = saved_errno;
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART },
			 hangup;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* Under nohup it stays ignored. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
}

int live_start(const struct recorder_options *options, struct recorder **recorder,
	       struct error *error)
{
	int err;

	catch_signals();
	err = recorder_load(options, recorder, error);
	if (err)
		return err == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
	if (recorder_attach(*recorder, error)) {
		recorder_free(*recorder);
		return EXIT_FAILURE;
	}
	command_pid = recorder_command_pid(*recorder);
	pass_signal_on();
	return 0;
}

bool live_continues(struct recorder *recorder, uint64_t deadline, int wake_fd)
{
	uint64_t now = clock_monotonic();

	if (is_interrupted || recorder_is_done(recorder) || (deadline && now >= deadline))
		return false;
	recorder_step(recorder, deadline ? deadline - now : POLL_INTERVAL, wake_fd);
	return true;
}

/* It is reaped only once the signal handler can no longer use its PID. */
static int wait_for_command(pid_t pid)
{
	siginfo_t info = { 0 };

	if (!waitid(P_PID, pid, &info, WEXITED | WNOWAIT | WNOHANG) && !info.si_pid &&
	    !is_interrupted)
		log_info("the command is still running, as process %d. Ctrl-C ends it.", pid);
	waitid(P_PID, pid, &info, WEXITED | WNOWAIT);
	command_pid = 0;
	return launch_wait(pid);
}

int live_finish(struct recorder *recorder, int status)
{
	int command_status;

	fflush(stdout);
	recorder_free(recorder);
	command_status = command_pid ? wait_for_command(command_pid) : 0;
	return status ?: command_status;
}
