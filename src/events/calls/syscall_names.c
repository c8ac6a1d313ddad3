#include "events/calls/syscall_names.h"

#include <linux/io_uring.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#define IO_URING_OP_FTRUNCATE 55 /* newer than the oldest supported headers */
#define FIRST_RESTART_CODE 512
#define LAST_RESTART_CODE 516

void syscall_names_load(struct syscall_names *names)
{
	for (int number = 0; number < MAX_SYSCALLS; number++)
		names->by_number[number] =
			seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
}

void syscall_names_free(struct syscall_names *names)
{
	array_for_each(name, names->by_number)
		free(*name);
}

const char *syscall_name(const struct syscall_names *names, uint64_t number)
{
	return number < MAX_SYSCALLS && names->by_number[number] ? names->by_number[number] : "";
}

static bool has_word(const char *words, const char *word)
{
	size_t length = strlen(word);

	for (const char *found = words; length && (found = strstr(found, word)); found += length)
		if ((found == words || found[-1] == ' ') &&
		    (!found[length] || found[length] == ' '))
			return true;
	return false;
}

void syscall_describe(const char *name, struct syscall_choice *choice)
{
	static const struct {
		enum syscall_subject subject;
		bool is_fs;
		const char *names;
	} groups[] = {
		{ SUBJECT_PATH, true,
		  "open creat stat lstat statfs access readlink mkdir rmdir unlink rename link "
		  "symlink chmod chown lchown truncate utime utimes" },
		{ SUBJECT_AT_PATH, true,
		  "openat openat2 newfstatat statx faccessat faccessat2 readlinkat mkdirat unlinkat "
		  "renameat renameat2 linkat fchmodat fchmodat2 fchownat utimensat" },
		{ SUBJECT_PATH, true, "symlinkat" },
		{ SUBJECT_FD, true,
		  "read write pread64 pwrite64 readv writev preadv pwritev preadv2 pwritev2 close "
		  "fstat fstatfs fsync fdatasync ftruncate fallocate fchmod fchown getdents "
		  "getdents64 sendfile copy_file_range flock" },
		{ SUBJECT_FD, false,
		  "accept accept4 bind connect listen shutdown sendto recvfrom sendmsg recvmsg "
		  "sendmmsg recvmmsg getsockopt setsockopt getsockname getpeername ioctl fcntl lseek "
		  "epoll_ctl epoll_wait epoll_pwait epoll_pwait2 io_uring_enter" },
	};

	array_for_each(group, groups) {
		if (has_word(group->names, name)) {
			choice->subject = group->subject;
			choice->is_fs = group->is_fs;
		}
	}
}

int syscall_for_io_uring(unsigned opcode)
{
	static const int pairs[][2] = {
		{ IORING_OP_READV, SYS_readv },	      { IORING_OP_WRITEV, SYS_writev },
		{ IORING_OP_FSYNC, SYS_fsync },	      { IORING_OP_OPENAT, SYS_openat },
		{ IORING_OP_CLOSE, SYS_close },	      { IORING_OP_STATX, SYS_statx },
		{ IORING_OP_RENAMEAT, SYS_renameat }, { IORING_OP_UNLINKAT, SYS_unlinkat },
		{ IORING_OP_MKDIRAT, SYS_mkdirat },   { IORING_OP_SYMLINKAT, SYS_symlinkat },
		{ IORING_OP_LINKAT, SYS_linkat },     { IO_URING_OP_FTRUNCATE, SYS_ftruncate },
	};

	array_for_each(pair, pairs)
		if ((*pair)[0] == (int)opcode)
			return (*pair)[1];
	return -1;
}

const char *syscall_error_name(uint64_t code)
{
	/* A signal interrupted it: the process sees EINTR, or the call is made again. */
	if (code >= FIRST_RESTART_CODE && code <= LAST_RESTART_CODE)
		return "ERESTART";
	return strerrorname_np((int)code) ?: "EUNKNOWN";
}
