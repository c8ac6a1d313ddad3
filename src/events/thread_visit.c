#include "events/thread_visit.h"

#include <bpf/bpf.h>
#include <string.h>
#include <unistd.h>

int thread_visit_open(struct thread_visit *visit, const struct tracee *tracee,
		      const struct bpf_program *program, struct error *error)
{
	union bpf_iter_link_info scope;
	LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &scope,
		    .link_info_len = sizeof(scope));

	memset(&scope, 0, sizeof(scope));
	scope.task.pid = tracee->pid;
	visit->link = bpf_program__attach_iter(program, &options);
	if (!visit->link)
		return fail(error, -errno,
			    "cannot attach a BPF iterator to the threads of %u: %s. It needs Linux "
			    "6.1 or later.",
			    tracee->pid, strerror(errno));
	return 0;
}

void thread_visit_close(struct thread_visit *visit)
{
	bpf_link__destroy(visit->link);
	visit->link = NULL;
}

static int run(const struct bpf_link *link)
{
	int fd = bpf_iter_create(bpf_link__fd(link));
	char nothing; /* the programs report through the ring and the tallies */
	int result;

	if (fd < 0)
		return fd;
	result = read(fd, &nothing, sizeof(nothing)) < 0 ? -errno : 0;
	close(fd);
	return result;
}

void thread_visit_run(struct thread_visit *visit, struct tracee *tracee)
{
	int result = run(visit->link);

	visit->due = clock_monotonic() + SECOND;
	if (!result)
		return;
	tracee_count_drops(tracee, "thread_visit_failed", 1);
	tracee_warn(tracee,
		    "cannot look at the threads of %u (%s), so one that is stuck may be missed.",
		    tracee->pid, strerror(-result));
}

void thread_visit_run_if_due(struct thread_visit *visit, struct tracee *tracee, uint64_t now)
{
	if (now >= visit->due)
		thread_visit_run(visit, tracee);
}
