#include "service/privilege/syscall_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/macros.h"

#define INT_MASK 0xffffffffU /* the kernel ignores the upper half of an int */
#define IOCTL_TYPE_MASK (_IOC_TYPEMASK << _IOC_TYPESHIFT)
#define PERF_IOCTL_TYPE ('$' << _IOC_TYPESHIFT)
#define PROCMAP_QUERY_REQUEST 0xc0686611U /* from Linux 6.11 */

/* By name, since not every architecture has them all. */
/* clang-format off */
static const char *const always_allowed[] = {
	/* descriptors that it holds */
	"read", "readv", "pread64", "preadv", "write", "writev", "pwrite64", "lseek", "close",
	"dup", "dup3", "fstat", "fstatfs", "getdents64", "fsync", "fdatasync", "ftruncate", "fadvise64",
	/* files, as far as its account and Landlock allow */
	"open", "openat", "stat", "lstat", "newfstatat", "statx", "readlink", "readlinkat", "access",
	"faccessat", "faccessat2", "renameat", "renameat2", "unlinkat", "mkdirat", "flock",
	/* its listener, its clients and the broker; it can make no socket of its own */
	"accept", "accept4", "recvfrom", "recvmsg", "sendto", "sendmsg", "shutdown", "getsockname",
	"getpeername", "getsockopt", "setsockopt",
	/* waiting */
	"poll", "ppoll", "select", "pselect6", "epoll_create1", "epoll_ctl", "epoll_wait",
	"epoll_pwait", "epoll_pwait2", "eventfd2", "pipe2", "pidfd_open", "futex", "nanosleep",
	"clock_nanosleep", "sched_yield", "timerfd_create", "timerfd_settime", "restart_syscall",
	/* itself */
	"brk", "munmap", "mremap", "madvise", "memfd_create", "rt_sigaction", "rt_sigprocmask",
	"rt_sigreturn", "sigaltstack", "set_robust_list", "rseq", "exit", "exit_group", "getpid", "getppid",
	"gettid", "getuid", "geteuid", "getgid", "getegid", "getrusage", "getrandom",
	"clock_gettime", "clock_getres", "gettimeofday", "sched_getaffinity", "sysinfo", "uname",
};
/* clang-format on */

/* Allowed where `(arguments[argument] & mask) == value`. */
static const struct {
	const char *name;
	unsigned argument;
	uint64_t mask, value;
} allowed_when[] = {
	{ "clone", 0, CLONE_THREAD, CLONE_THREAD }, /* glibc falls back to it from clone3 */
	{ "mmap", 2, PROT_EXEC, 0 },
	{ "mprotect", 2, PROT_EXEC, 0 },
	{ "prctl", 0, INT_MASK, PR_SET_NAME },
	{ "prlimit64", 2, UINT64_MAX, 0 },

	{ "fcntl", 1, INT_MASK, F_GETFD },
	{ "fcntl", 1, INT_MASK, F_SETFD },
	{ "fcntl", 1, INT_MASK, F_GETFL },
	{ "fcntl", 1, INT_MASK, F_SETFL },
	{ "fcntl", 1, INT_MASK, F_DUPFD_CLOEXEC },

	{ "ioctl", 1, IOCTL_TYPE_MASK, PERF_IOCTL_TYPE },
	{ "ioctl", 1, INT_MASK, PROCMAP_QUERY_REQUEST },
	{ "ioctl", 1, INT_MASK, TCGETS },
	{ "ioctl", 1, INT_MASK, TIOCGWINSZ },

	/* The maps and programs that it holds: none can be made, loaded or found by id. */
	{ "bpf", 0, INT_MASK, BPF_MAP_LOOKUP_ELEM },
	{ "bpf", 0, INT_MASK, BPF_MAP_UPDATE_ELEM },
	{ "bpf", 0, INT_MASK, BPF_MAP_DELETE_ELEM },
	{ "bpf", 0, INT_MASK, BPF_MAP_GET_NEXT_KEY },
	{ "bpf", 0, INT_MASK, BPF_MAP_LOOKUP_AND_DELETE_ELEM },
	{ "bpf", 0, INT_MASK, BPF_MAP_LOOKUP_BATCH },
	{ "bpf", 0, INT_MASK, BPF_MAP_LOOKUP_AND_DELETE_BATCH },
	{ "bpf", 0, INT_MASK, BPF_MAP_UPDATE_BATCH },
	{ "bpf", 0, INT_MASK, BPF_MAP_DELETE_BATCH },
	{ "bpf", 0, INT_MASK, BPF_OBJ_GET_INFO_BY_FD },
	{ "bpf", 0, INT_MASK, BPF_LINK_CREATE }, /* to run a task iterator */
	{ "bpf", 0, INT_MASK, BPF_ITER_CREATE },
	{ "bpf", 0, INT_MASK, BPF_PROG_TEST_RUN }, /* to name kernel frames */
};

static int allow(scmp_filter_ctx filter, const char *name, const struct scmp_arg_cmp *condition)
{
	int number = seccomp_syscall_resolve_name(name);

	if (number < 0)
		return 0;
	return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, number, condition ? 1 : 0, condition);
}

int syscall_filter_install(bool may_lower_priority)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int err = 0;

	if (!filter)
		return -ENOMEM;
	array_for_each(name, always_allowed)
		err = err ?: allow(filter, *name, NULL);
	array_for_each(rule, allowed_when)
		err = err
			      ?: allow(filter, rule->name,
				       &(struct scmp_arg_cmp){ rule->argument, SCMP_CMP_MASKED_EQ,
							       rule->mask, rule->value });
	/* Of the calling thread. Without a capability, it cannot be raised. */
	if (may_lower_priority)
		err = err
			      ?: allow(filter, "setpriority",
				       &SCMP_A1(SCMP_CMP_MASKED_EQ, INT_MASK, 0));
	/* For abort(). */
	err = err ?: allow(filter, "tgkill", &SCMP_A0(SCMP_CMP_EQ, getpid()));
	err = err ?: seccomp_load(filter);
	seccomp_release(filter);
	return err;
}
