#include "target/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define MAX_PROC_FILE (1 * MIB)
#define MAX_ANCESTORS 256
#define PF_KTHREAD 0x00200000

static int gone_or(int err)
{
	return err == -ENOENT ? -ESRCH : err;
}

static int read_proc_file(pid_t pid, const char *name, char **text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return gone_or(file_read_path(path, MAX_PROC_FILE, text, NULL));
}

int proc_stat_read_fd(int fd, struct proc_stat *stat)
{
	/* Numbered as in proc(5). */
	enum {
		PARENT = 4,
		FLAGS = 9,
		USER = 14,
		SYSTEM,
		START = 22,
		VIRTUAL,
		RESIDENT
	};
	char text[1024], *comm, *next;
	uint64_t fields[RESIDENT + 1];
	ssize_t length = pread(fd, text, sizeof(text) - 1, 0);

	if (length < 0)
		return -errno;
	text[length] = '\0';
	/* The name is the target's to choose, and may hold parentheses. */
	comm = strchr(text, '(');
	next = strrchr(text, ')');
	if (!comm || !next || next < comm || strlen(next) < 3)
		return -EPROTO;
	*next = '\0';
	text_copy(stat->comm, sizeof(stat->comm), comm + 1);
	stat->state = next[2];

	next += 3;
	for (int i = PARENT; i <= RESIDENT; i++)
		fields[i] = strtoull(next, &next, 10);
	stat->parent = fields[PARENT];
	stat->is_kernel_thread = fields[FLAGS] & PF_KTHREAD;
	stat->user_ticks = fields[USER];
	stat->system_ticks = fields[SYSTEM];
	stat->start_ticks = fields[START];
	stat->virtual_bytes = fields[VIRTUAL];
	stat->resident_bytes = fields[RESIDENT] * getpagesize();
	return 0;
}

int proc_stat_read_at(int directory_fd, const char *path, struct proc_stat *stat)
{
	int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
	int err = fd < 0 ? gone_or(-errno) : proc_stat_read_fd(fd, stat);

	file_close(&fd);
	return err;
}

int proc_stat_read(pid_t pid, struct proc_stat *stat)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return proc_stat_read_at(AT_FDCWD, path, stat);
}

/* The numbers after `label`, up to the end of its line. Returns how many fitted. */
static size_t status_numbers(const char *text, const char *label, unsigned *numbers,
			     size_t capacity)
{
	const char *next = strstr(text, label);
	size_t count = 0;

	if (!next)
		return 0;
	for (next += strlen(label); count < capacity; count++) {
		char *end;

		next += strspn(next, " \t");
		if (*next < '0' || *next > '9')
			break;
		numbers[count] = strtoul(next, &end, 10);
		next = end;
	}
	return count;
}

/* Of the namespace ids the last is the innermost, and of the user ids the one that files check. */
static unsigned last_status_number(const char *text, const char *label)
{
	unsigned numbers[64];
	size_t count = status_numbers(text, label, numbers, ARRAY_SIZE(numbers));

	return count ? numbers[count - 1] : 0;
}

int proc_status_read(pid_t pid, struct proc_status *status)
{
	char *text;
	int err = read_proc_file(pid, "status", &text);

	if (err)
		return err;
	status->process = last_status_number(text, "\nTgid:");
	status->own_pid = last_status_number(text, "\nNStgid:") ?: (unsigned)status->process;
	status->uid = last_status_number(text, "\nUid:");
	status->gid = last_status_number(text, "\nGid:");
	status->group_count =
		status_numbers(text, "\nGroups:", status->groups, ARRAY_SIZE(status->groups));
	status->has_seccomp = last_status_number(text, "\nSeccomp:");
	free(text);
	return 0;
}

int proc_cgroup_read(pid_t pid, char *path, size_t size)
{
	char *text, *rest, *line;
	int err = read_proc_file(pid, "cgroup", &text);

	if (err)
		return err;
	text_copy(path, size, "/");
	for (rest = text; (line = strsep(&rest, "\n"));) {
		const char *controllers = strchr(line, ':');

		if (controllers && text_starts_with(controllers, ":name=systemd:/"))
			text_copy(path, size, strchr(controllers, '/'));
		else if (text_starts_with(line, "0::/") && line[4])
			text_copy(path, size, line + 3);
	}
	free(text);
	return 0;
}

static int list_numbers(const char *path, pid_list *pids)
{
	DIR *directory = opendir(path);
	const struct dirent *entry;
	uint64_t number;
	int err = 0;

	if (!directory)
		return gone_or(-errno);
	while (!err && (entry = readdir(directory)))
		if (text_to_u64(entry->d_name, 1, INT32_MAX, &number) && !vec_push(pids, number))
			err = -ENOMEM;
	closedir(directory);
	return err;
}

int proc_list_processes(pid_list *pids)
{
	return list_numbers("/proc", pids);
}

int proc_list_threads(pid_t pid, pid_list *tids)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return list_numbers(path, tids);
}

bool proc_descends_from(pid_t pid, pid_t ancestor)
{
	struct proc_stat stat = { 0 };

	for (int depth = 0; depth < MAX_ANCESTORS && pid > 0 && !proc_stat_read(pid, &stat);
	     depth++) {
		if (stat.parent == ancestor)
			return true;
		pid = stat.parent;
	}
	return false;
}

uint64_t proc_ticks_to_ns(uint64_t ticks)
{
	return ticks * (SECOND / sysconf(_SC_CLK_TCK));
}

uint64_t proc_age_ns(uint64_t start_ticks)
{
	/* Signed, as a start from before the zero of nodeprof's time namespace has wrapped round.
	 */
	int64_t age = (int64_t)(clock_since_boot() - proc_ticks_to_ns(start_ticks));

	return MAX(age, 0);
}
