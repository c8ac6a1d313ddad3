/* The `cpu` event: a timer on every CPU, which runs bpf/cpu.bpf.c. Stalls use its samples too. */
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "events/cpu.h"

#include "cpu.skel.h"

struct cpu_state {
	struct cpu_bpf *bpf;
	VEC(int) timers;
};

static int open_cpu(struct session *session, struct bpf_object_skeleton **skeleton,
		    struct error *error)
{
	struct cpu_state *state = session->states[FAMILY_CPU];

	state->bpf = cpu_bpf__open_opts(session_open_options(session));
	if (!state->bpf)
		return fail_no_memory(error);
	state->bpf->rodata->cpu_event = session_event_config(session, EVENT_CPU);
	*skeleton = state->bpf->skeleton;
	return 0;
}

static int start_timer(struct cpu_state *state, int cpu, uint64_t period_ns)
{
	/* The software clock, because most virtual machines have no hardware counters. */
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_ns,
		.exclude_idle = true,
	};
	int fd = syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return errno == ENODEV ? 0 : -errno; /* that CPU is offline */
	if (!vec_push(&state->timers, fd)) {
		close(fd);
		return -ENOMEM;
	}
	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(state->bpf->progs.on_sample))
		       ? -errno
		       : 0;
}

static int start_cpu(struct session *session, struct error *error)
{
	int count = libbpf_num_possible_cpus();
	int err = MIN(count, 0);

	for (int cpu = 0; cpu < count && !err; cpu++)
		err = start_timer(session->states[FAMILY_CPU], cpu,
				  SECOND / session->options.frequency);
	if (err)
		return fail(
			error, err,
			"cannot sample the CPUs: perf_event_open gave '%s'. It needs CAP_SYS_ADMIN, and in a container a seccomp profile that allows it.",
			strerror(-err));
	return 0;
}

int cpu_set_period(struct session *session, uint64_t period_ns)
{
	struct cpu_state *state = session->states[FAMILY_CPU];

	vec_for_each(timer, &state->timers)
		if (ioctl(*timer, PERF_EVENT_IOC_PERIOD, &period_ns))
			return -errno;
	return 0;
}

static void close_cpu(struct session *session)
{
	struct cpu_state *state = session->states[FAMILY_CPU];

	vec_for_each(timer, &state->timers)
		close(*timer);
	vec_free(&state->timers);
	cpu_bpf__destroy(state->bpf);
}

static int attach_cpu(struct tracee *tracee, struct error *error)
{
	const struct chosen_event *event = session_event(tracee->session, EVENT_CPU);

	(void)error;
	if (event)
		tracee_set_hook_up(tracee, event, "perf_event", true);
	return 0;
}

const struct family cpu_family = {
	.id = FAMILY_CPU,
	.name = "cpu",
	.events = EVENT_BIT(EVENT_CPU),
	.assists = EVENT_BIT(EVENT_STALL),
	.hooks = "a perf_event timer on each CPU",
	.state_size = sizeof(struct cpu_state),
	.open = open_cpu,
	.start = start_cpu,
	.close = close_cpu,
	.attach = attach_cpu,
};
