#include "target/launch.h"

#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/invoker.h"

static struct rlimit original_limit;

void raise_descriptor_limit(void)
{
	if (!original_limit.rlim_max && !getrlimit(RLIMIT_NOFILE, &original_limit))
		setrlimit(RLIMIT_NOFILE,
			  &(struct rlimit){ original_limit.rlim_max, original_limit.rlim_max });
}

static int become_invoker(void)
{
	const struct passwd *user;
	uid_t uid;
	gid_t gid;

	if (!invoker_ids(&uid, &gid))
		return 0;
	user = getpwuid(uid);
	if (user && (setenv("HOME", user->pw_dir, true) || setenv("USER", user->pw_name, true) ||
		     setenv("LOGNAME", user->pw_name, true)))
		return -1;
	return (user ? initgroups(user->pw_name, gid) : setgroups(1, &gid)) || setgid(gid) ||
	       setuid(uid);
}

/* The socket says when to go on. It closes when exec succeeds, and otherwise carries errno. */
__attribute__((noreturn)) static void run_child(char **argv, int parent)
{
	sigset_t none;
	char byte;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	if (original_limit.rlim_max)
		setrlimit(RLIMIT_NOFILE, &original_limit);
	if (TEMP_FAILURE_RETRY(read(parent, &byte, 1)) == 0 && !become_invoker())
		execvp(argv[0], argv);
	_exit(write(parent, &errno, sizeof(errno)) < 0 ? 126 : 127);
}

int launch_command(char **argv, struct hold *hold, pid_t *pid, struct error *error)
{
	int ends[2], failure = 0;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail(error, -errno, "cannot run %s: %s.", argv[0], strerror(errno));
	*pid = fork();
	if (*pid == 0) {
		close(ends[0]);
		run_child(argv, ends[1]);
	}
	if (*pid < 0)
		failure = errno;
	close(ends[1]);
	if (!failure && hold)
		hold_begin(hold, *pid);
	shutdown(ends[0], SHUT_WR);
	if (!failure && hold)
		hold_wait_for_exec(hold);
	if (!failure && TEMP_FAILURE_RETRY(read(ends[0], &failure, sizeof(failure))) > 0)
		launch_wait(*pid);
	close(ends[0]);

	if (!failure)
		return 0;
	*pid = 0;
	return fail(error, -failure, "cannot run %s: %s.%s", argv[0], strerror(failure),
		    failure == ENOENT ? " sudo replaces PATH, so try the command's full path."
				      : "");
}

int launch_wait(pid_t pid)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return EXIT_FAILURE;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
