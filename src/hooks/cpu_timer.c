#include "hooks/cpu_timer.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

static int (*opener)(const struct cpu_timer_request *request) = cpu_timer_open_directly;

int cpu_timer_open_directly(const struct cpu_timer_request *request)
{
	/* The software clock, because most virtual machines have no hardware counters. */
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = request->period_ns,
		.exclude_idle = true,
	};
	int fd = syscall(SYS_perf_event_open, &attributes, -1, request->cpu, -1,
			 PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int cpu_timer_open(const struct cpu_timer_request *request)
{
	return opener(request);
}

void cpu_timer_delegate_to(int (*delegate)(const struct cpu_timer_request *request))
{
	opener = delegate;
}
