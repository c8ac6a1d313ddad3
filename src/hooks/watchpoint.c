#include "hooks/watchpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/procfs.h"

static int (*opener)(const struct watchpoint_request *request) = watchpoint_open_directly;

static bool is_thread_of_process(const struct watchpoint_request *request)
{
	struct proc_stat stat;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", request->process.pid, request->tid);
	return !proc_stat_read_at(AT_FDCWD, path, &stat) &&
	       !proc_stat_read(request->process.pid, &stat) &&
	       stat.start_ticks == request->process.start_ticks;
}

int watchpoint_open_directly(const struct watchpoint_request *request)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(attributes),
		.sample_period = 1,
		.exclude_kernel = true,
		.remove_on_exec = true,
		.bp_type = HW_BREAKPOINT_W,
		.bp_addr = request->address,
		.bp_len = HW_BREAKPOINT_LEN_8,
	};
	int fd;

	if (!is_thread_of_process(request))
		return -ESRCH;
	fd = syscall(SYS_perf_event_open, &attributes, request->tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -errno;
	/* The thread's id may have gone to another meanwhile. */
	if (is_thread_of_process(request))
		return fd;
	close(fd);
	return -ESRCH;
}

int watchpoint_open(const struct watchpoint_request *request)
{
	return opener(request);
}

void watchpoint_delegate_to(int (*delegate)(const struct watchpoint_request *request))
{
	opener = delegate;
}
