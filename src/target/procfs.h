/* What /proc tells anyone about any process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"

struct proc_stat {
	char comm[64];
	char state;
	pid_t parent;
	uint64_t user_ticks, system_ticks, start_ticks;
	uint64_t virtual_bytes, resident_bytes;
	bool is_kernel_thread;
};

struct proc_status {
	pid_t process; /* differs from the id asked for when that is a thread's */
	pid_t own_pid; /* in its innermost PID namespace */
	uid_t uid;
	gid_t gid;
	gid_t groups[64]; /* the first so many */
	size_t group_count;
	bool has_seccomp;
};

typedef VEC(pid_t) pid_list;

/* These return -ESRCH when there is no such process. */
int proc_stat_read(pid_t pid, struct proc_stat *stat);
int proc_stat_read_at(int directory_fd, const char *path, struct proc_stat *stat);
/* From an open stat file, of a process or of a thread. */
int proc_stat_read_fd(int fd, struct proc_stat *stat);
int proc_status_read(pid_t pid, struct proc_status *status);
/* Its path in the unified hierarchy, else in systemd's. */
int proc_cgroup_read(pid_t pid, char *path, size_t size);

/* Both append. Threads come in the order of their start. */
int proc_list_processes(pid_list *pids);
int proc_list_threads(pid_t pid, pid_list *tids);

bool proc_descends_from(pid_t pid, pid_t ancestor);

uint64_t proc_ticks_to_ns(uint64_t ticks);
/* How long ago a process started. */
uint64_t proc_age_ns(uint64_t start_ticks);
