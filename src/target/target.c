#include "target/target.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* A process may have 65,530 mappings by default, and rarely more than a million. */
#define MAX_MAPS_SIZE (128 * MIB)

static int read_memory(struct memory *memory, uint64_t address, void *out, size_t size)
{
	const struct target *target = (const struct target *)memory;

	return address > INT64_MAX - size ? -EFAULT
					  : file_read_at(target->memory_fd, out, size, address);
}

static int explain(struct error *error, pid_t pid, int err)
{
	if (err == -ESRCH)
		return fail(
			error, err,
			"there is no process %d. 'nodeprof list' shows the Node.js processes that are running.",
			pid);
	if (err == -EACCES || err == -EPERM)
		return fail(
			error, err,
			"may not read process %d. Run nodeprof with sudo, or give it CAP_SYS_PTRACE.",
			pid);
	if (err == -EMFILE || err == -ENFILE)
		return fail(
			error, err,
			"cannot open process %d: no file descriptors are left. Raise the limit with ulimit -n.",
			pid);
	return fail(error, err, "cannot open process %d: %s.", pid, strerror(-err));
}

static int identify(struct target *target, pid_t pid, struct error *error)
{
	struct proc_stat stat;
	int err = proc_stat_read(pid, &stat) ?: proc_status_read(pid, &target->status);

	if (err)
		return explain(error, pid, err);
	if (target->status.process != pid)
		return fail(
			error, -EINVAL,
			"%d is a thread of process %d. Try -p %d, which covers all its threads.",
			pid, target->status.process, target->status.process);
	if (stat.is_kernel_thread)
		return fail(
			error, -EINVAL,
			"%d is the kernel thread %s. 'nodeprof list' shows the Node.js processes that are running.",
			pid, stat.comm);
	if (stat.state == 'Z')
		return fail(
			error, -ESRCH,
			"process %d has already exited. 'nodeprof list' shows the Node.js processes that are running.",
			pid);
	target->id = (struct process_id){ pid, stat.start_ticks };
	return 0;
}

/* The pidfd comes first: the opens after it check the start time, and so vouch for it. */
static int open_descriptors(struct target *target)
{
	target->pidfd = syscall(SYS_pidfd_open, target->id.pid, 0);
	if (target->pidfd < 0)
		return -errno;
	target->memory_fd = target_open_file(target, ACCESS_PROC_FILE, "mem");
	if (target->memory_fd < 0)
		return target->memory_fd;
	target->maps_fd = target_open_file(target, ACCESS_PROC_FILE, "maps");
	return target->maps_fd < 0 ? target->maps_fd : target_read_mappings(target);
}

int target_open(pid_t pid, struct target **opened, struct error *error)
{
	struct target *target = malloc(sizeof(*target));
	int err;

	if (!target)
		return fail_no_memory(error);
	*target = (struct target){
		.memory.read = read_memory, .pidfd = -1, .memory_fd = -1, .maps_fd = -1
	};
	mappings_init(&target->mappings);

	err = identify(target, pid, error);
	if (!err) {
		err = open_descriptors(target);
		if (err)
			explain(error, pid, err);
	}
	if (err) {
		target_close(target);
		return err;
	}
	*opened = target;
	return 0;
}

void target_close(struct target *target)
{
	if (!target)
		return;
	file_close(&target->pidfd);
	file_close(&target->memory_fd);
	file_close(&target->maps_fd);
	mappings_free(&target->mappings);
	free(target);
}

bool target_has_exited(const struct target *target)
{
	return poll(&(struct pollfd){ .fd = target->pidfd, .events = POLLIN }, 1, 0) > 0;
}

int target_read_mappings(struct target *target)
{
	char *text, byte;
	int err = file_read_all(target->maps_fd, MAX_MAPS_SIZE, &text, NULL);

	if (err)
		return err;
	/* The list ends early, and without an error, when the address space goes during the read.
	 */
	if (!text[0] || file_read_at(target->memory_fd, &byte, 1, 0) == -ENODATA)
		err = -ESRCH;
	else
		err = mappings_parse(&target->mappings, text);
	free(text);
	return err;
}

int target_open_file(const struct target *target, enum access_kind kind, const char *path)
{
	struct access_request request = { .kind = kind, .process = target->id };

	if (strlen(path) >= sizeof(request.path))
		return -ENAMETOOLONG;
	text_copy(request.path, sizeof(request.path), path);
	return access_open(&request);
}

int target_open_mapped(const struct target *target, const struct mapping *mapping)
{
	return access_open(&(struct access_request){ .kind = ACCESS_MAPPED_FILE,
						     .process = target->id,
						     .start = mapping->start,
						     .end = mapping->end });
}

int target_read_file(const struct target *target, enum access_kind kind, const char *path,
		     size_t limit, char **text, size_t *size)
{
	int fd = target_open_file(target, kind, path);
	int err = fd < 0 ? fd : file_read_all(fd, limit, text, size);

	file_close(&fd);
	return err;
}
