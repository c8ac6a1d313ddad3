#include "session/census_spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"

static pid_t running;

void census_reap(void)
{
	if (running && waitpid(running, NULL, WNOHANG))
		running = 0;
}

static int spawn(int order_fd, int digest_fd, const char *user)
{
	const char *arguments[] = { "nodeprof", CENSUS_COMMAND, user, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int err;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	err = posix_spawn_file_actions_adddup2(&actions, order_fd, STDIN_FILENO)
		      ?: posix_spawn_file_actions_adddup2(&actions, digest_fd, STDOUT_FILENO);
	/* Whatever goes wrong is counted by the session. */
	if (!err && !log_is_verbose())
		err = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
						       O_WRONLY, 0);
	err = err
		      ?: posix_spawn(&running, "/proc/self/exe", &actions, &attributes,
				     (char *const *)arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -err;
}

int census_spawn_as(const struct census_order *order, const char *user)
{
	int in[2] = { -1, -1 }, out[2] = { -1, -1 }, err;

	census_reap();
	if (running)
		return -EBUSY;
	if (pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC) ||
	    write(in[1], order, sizeof(*order)) < 0)
		err = -errno;
	else
		err = spawn(in[0], out[1], user);
	file_close(&in[0]);
	file_close(&in[1]);
	file_close(&out[1]);
	if (err)
		file_close(&out[0]);
	return err ?: out[0];
}

int census_spawn(const struct census_order *order)
{
	return census_spawn_as(order, NULL);
}
