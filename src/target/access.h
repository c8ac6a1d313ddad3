/*
 * Every file of a target is opened here, under the rules that keep a target from steering root.
 * A request is plain data and its answer a descriptor, so that the service can send it to its
 * privileged broker.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

/* A PID alone may come to mean another process. */
struct process_id {
	pid_t pid;
	uint64_t start_ticks; /* since boot */
};

enum access_kind {
	ACCESS_PROC_FILE,   /* `path` under /proc/PID, such as "maps" or "task/7/stat" */
	ACCESS_MAPPED_FILE, /* the file mapped at [start, end), even a deleted one */
	/*
	 * These take `path` in the target's own root (a relative one from its working directory)
	 * and give only a regular file.
	 */
	ACCESS_READABLE_FILE, /* one that the target's user may read */
	ACCESS_OWNED_FILE,    /* one that it owns, with one link and no symlink on the way */
};

struct access_request {
	enum access_kind kind;
	struct process_id process;
	uint64_t start, end;
	char path[PATH_MAX];
};

/*
 * Both return a read-only descriptor or a negative errno: -ESRCH when the process is gone, and for
 * a refused file -ELOOP (symlink), -EMLINK (hard link), -EINVAL (not regular), -EPERM (another's)
 * or -EACCES (not readable by the target).
 */
int access_open(const struct access_request *request);
int access_open_directly(const struct access_request *request);

/* From now on access_open() asks `delegate`. */
void access_delegate_to(int (*delegate)(const struct access_request *request));
