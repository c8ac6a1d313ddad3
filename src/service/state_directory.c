#include "service/state_directory.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "service/history/layout.h"

/* Makes the state directory and those above it, and gives the path of `name` in it. */
static int prepare_path(const struct service_settings *settings, const char *name,
			char path[PATH_MAX])
{
	const char *directory = state_directory(settings);

	if (snprintf(path, PATH_MAX, "%s/%s", directory, name) >= PATH_MAX)
		return -ENAMETOOLONG;
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		bool is_last = slash == path + strlen(directory);
		int err;

		*slash = '\0';
		err = mkdir(path, is_last ? 0700 : 0755) ? -errno : 0;
		*slash = '/';
		if (err && err != -EEXIST)
			return err;
	}
	return 0;
}

static int cannot_use(const struct service_settings *settings, int err, struct error *error)
{
	return fail(error, err, "cannot keep state in %s: %s. Choose another --state-dir.",
		    state_directory(settings), strerror(-err));
}

int state_load_token(const struct service_settings *settings, struct token *token,
		     struct error *error)
{
	char path[PATH_MAX];
	int err = prepare_path(settings, "token", path);

	*token = (struct token){ 0 };
	if (settings->token_file)
		return token_load(settings->token_file, token, error);
	err = err ? cannot_use(settings, err, error) : token_load(path, token, error);
	if (!err || settings->state_directory || settings->metrics_auth || access(path, F_OK) == 0)
		return err;
	log_warning("%s Without a token, only /metrics and /healthz are served.", error->message);
	error->message[0] = '\0';
	return 0;
}

/* By group: an owner may give a file to a group of its own without CAP_CHOWN. */
static int share_with(int fd, const struct account *account)
{
	gid_t own = setfsgid(account->gid);
	int err = fchown(fd, geteuid(), account->gid) || fchmod(fd, 0770) ? -errno : 0;

	setfsgid(own);
	return err;
}

int state_open_history(const struct service_settings *settings, const struct account *owner,
		       struct error *error)
{
	char path[PATH_MAX];
	int fd = -1, err = prepare_path(settings, HISTORY_DIRECTORY, path);

	if (!err && (mkdir(path, 0700) == 0 || errno == EEXIST))
		fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	err = err ?: fd < 0 ? -errno : share_with(fd, owner);
	if (!err)
		return fd;
	file_close(&fd);
	return cannot_use(settings, err, error);
}
