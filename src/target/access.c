#include "target/access.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "target/procfs.h"

#define RACE_RETRIES 8

static int (*opener)(const struct access_request *request) = access_open_directly;

void access_delegate_to(int (*delegate)(const struct access_request *request))
{
	opener = delegate;
}

int access_open(const struct access_request *request)
{
	return opener(request);
}

static int open_at(int directory, const char *path, uint64_t flags, uint64_t resolve)
{
	struct open_how how = { .flags = flags | O_CLOEXEC, .resolve = resolve };
	int fd = -1;

	/* The kernel gives up on ".." when any rename on the host races with it. */
	for (int i = 0; i < RACE_RETRIES; i++) {
		fd = syscall(SYS_openat2, directory, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN)
			break;
	}
	return fd < 0 ? -errno : fd;
}

/* Whatever is opened through the result belongs to that process, or fails. */
static int open_process_directory(const struct process_id *process)
{
	struct proc_stat stat;
	char path[32];
	int fd, err;

	snprintf(path, sizeof(path), "/proc/%d", process->pid);
	fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	err = proc_stat_read_at(fd, "stat", &stat);
	if (!err && stat.start_ticks == process->start_ticks)
		return fd;
	close(fd);
	return err ?: -ESRCH;
}

/*
 * Files are found with O_PATH and opened only once known to be regular, because merely opening a
 * device can act on it. So can reading the "regular" files of /proc and /sys. Takes `path_fd`.
 */
static int open_if_regular(int path_fd, const uid_t *required_owner)
{
	struct statfs filesystem;
	struct stat status;
	char path[32];
	int fd;

	if (path_fd < 0)
		return path_fd;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);
	if (fstat(path_fd, &status) || fstatfs(path_fd, &filesystem))
		fd = -errno;
	else if (!S_ISREG(status.st_mode) || filesystem.f_type == PROC_SUPER_MAGIC ||
		 filesystem.f_type == SYSFS_MAGIC || filesystem.f_type == TRACEFS_MAGIC ||
		 filesystem.f_type == DEBUGFS_MAGIC)
		fd = -EINVAL;
	else if (required_owner && status.st_nlink > 1)
		fd = -EMLINK;
	else if (required_owner && status.st_uid != *required_owner)
		fd = -EPERM;
	else
		fd = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	close(path_fd);
	return fd;
}

static int read_link(int directory, const char *name, char path[PATH_MAX])
{
	ssize_t length = readlinkat(directory, name, path, PATH_MAX - 1);

	if (length < 0)
		return -errno;
	path[length] = '\0';
	return 0;
}

static int path_from_root(int process_fd, const char *path, char absolute[PATH_MAX])
{
	char root[PATH_MAX] = "", directory[PATH_MAX] = "";
	size_t chroot_length = 0;

	if (path[0] != '/') {
		int err = read_link(process_fd, "root", root)
				  ?: read_link(process_fd, "cwd", directory);

		if (err)
			return err;
		if (strcmp(root, "/") != 0 && text_starts_with(directory, root))
			chroot_length = strlen(root);
	}
	if (snprintf(absolute, PATH_MAX, "%s/%s", directory + chroot_length, path) >= PATH_MAX)
		return -ENAMETOOLONG;
	return 0;
}

/* Has the kernel check this thread's file access as it would the user's. Only this thread's. */
static bool check_files_as(const struct proc_status *user)
{
	syscall(SYS_setgroups, user->group_count, user->groups);
	setfsgid(user->gid);
	setfsuid(user->uid);
	return (uid_t)setfsuid(-1) == user->uid && (gid_t)setfsgid(-1) == user->gid;
}

static int open_as_user(int root_fd, const char *path, const struct proc_status *user)
{
	struct proc_status own = { .uid = geteuid(), .gid = getegid() };
	int group_count = getgroups(ARRAY_SIZE(own.groups), own.groups);
	int fd = -EACCES;

	own.group_count = MAX(group_count, 0);
	if (check_files_as(user))
		fd = open_if_regular(
			open_at(root_fd, path, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS),
			NULL);
	check_files_as(&own);
	return fd;
}

static int open_in_root(int process_fd, const struct access_request *request)
{
	struct proc_status user;
	char path[PATH_MAX];
	int root_fd, fd;
	int err = proc_status_read(request->process.pid, &user)
			  ?: path_from_root(process_fd, request->path, path);

	if (err)
		return err;
	/* After the status: that this works shows that the PID had not been reused. */
	root_fd = open_at(process_fd, "root", O_PATH | O_DIRECTORY, 0);
	if (root_fd < 0)
		return root_fd == -ENOENT ? -ESRCH : root_fd;

	if (request->kind == ACCESS_READABLE_FILE)
		fd = open_as_user(root_fd, path, &user);
	else
		fd = open_if_regular(
			open_at(root_fd, path, O_PATH, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS),
			&user.uid);
	close(root_fd);
	return fd;
}

static int open_of_process(int process_fd, const struct access_request *request)
{
	char path[64];

	switch (request->kind) {
	case ACCESS_PROC_FILE:
		return open_at(process_fd, request->path, O_RDONLY,
			       RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
	case ACCESS_MAPPED_FILE:
		snprintf(path, sizeof(path), "map_files/%" PRIx64 "-%" PRIx64, request->start,
			 request->end);
		return open_if_regular(open_at(process_fd, path, O_PATH, 0), NULL);
	case ACCESS_READABLE_FILE:
	case ACCESS_OWNED_FILE:
		return open_in_root(process_fd, request);
	default:
		return -EOPNOTSUPP;
	}
}

int access_open_directly(const struct access_request *request)
{
	int process_fd, fd;

	if (!memchr(request->path, '\0', sizeof(request->path)))
		return -ENAMETOOLONG;
	process_fd = open_process_directory(&request->process);
	if (process_fd < 0)
		return process_fd;
	fd = open_of_process(process_fd, request);
	close(process_fd);
	return fd;
}
