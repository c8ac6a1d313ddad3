/*
 * The `cpu` event: a timer on every CPU, which runs bpf/cpu.bpf.c. Stalls and awaits use it too.
 * The kernel ends a CPU's timer for good when it goes offline, so each that comes online gets a
 * new one.
 */
#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "events/cpu.h"
#include "events/socket/routes.h"
#include "hooks/cpu_timer.h"

#include "cpu.skel.h"

#define DROP_CPU_UNSAMPLED "cpu_unsampled"

struct cpu_state {
	struct cpu_bpf *bpf;
	VEC(int) timers; /* by CPU; -1 where there is none */
	uint64_t period_ns;
	uint64_t polled_at;
};

static int open_cpu(struct session *session, struct bpf_object_skeleton **skeleton,
		    struct error *error)
{
	struct cpu_state *state = session->states[FAMILY_CPU];
	int count = libbpf_num_possible_cpus();

	if (count < 0)
		return fail(error, -ENOENT,
			    "cannot count the CPUs: %s. In a container, mount /sys.",
			    strerror(-count));
	while (state->timers.count < (size_t)count)
		if (!vec_push(&state->timers, -1))
			return fail_no_memory(error);
	state->period_ns = SECOND / session->options.frequency;

	state->bpf = cpu_bpf__open_opts(session_open_options(session));
	if (!state->bpf)
		return fail_no_memory(error);
	state->bpf->rodata->cpu_event = session_event_config(session, EVENT_CPU);
	bpf_map__set_max_entries(state->bpf->maps.cpu_arrivals, count);
	*skeleton = state->bpf->skeleton;
	return 0;
}

/* Replaces any timer that the CPU had. It is no failure that the CPU is offline. */
static int start_timer(struct cpu_state *state, uint32_t cpu,
		       int (*open_timer)(const struct cpu_timer_request *request))
{
	int *timer = &state->timers.items[cpu], fd;

	file_close(timer);
	fd = open_timer(&(struct cpu_timer_request){ cpu, state->period_ns });
	if (fd < 0)
		return fd == -ENODEV ? 0 : fd;
	*timer = fd;
	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(state->bpf->progs.on_sample))
		       ? -errno
		       : 0;
}

static int start_cpu(struct session *session, struct error *error)
{
	struct cpu_state *state = session->states[FAMILY_CPU];
	int err = 0;

	for (uint32_t cpu = 0; cpu < state->timers.count && !err; cpu++)
		err = start_timer(state, cpu, cpu_timer_open_directly);
	if (err)
		return fail(
			error, err,
			"cannot sample the CPUs: perf_event_open gave '%s'. It needs CAP_SYS_ADMIN, and in a container a seccomp profile that allows it.",
			strerror(-err));
	return 0;
}

/* What ran on that CPU is not known, so this counts all the samples that it could have given. */
static void count_unsampled(struct session *session, uint64_t from, uint64_t until)
{
	uint64_t watched_since = until;

	for_each_tracee(entry, session)
		watched_since = MIN(watched_since, entry->tracee->attached_at);
	from = MAX(from, watched_since);
	if (from < until)
		metrics_add(&session->recording->metrics,
			    SERIES(METRIC_DROPPED, OWN_SERVICE, DROP_CPU_UNSAMPLED),
			    ceil(to_seconds(until - from) * session->options.frequency));
}

static void sample_new_cpus(struct tracee *tracee, uint64_t now)
{
	struct session *session = tracee->session;
	struct cpu_state *state = session->states[FAMILY_CPU];
	int arrivals = bpf_map__fd(state->bpf->maps.cpu_arrivals);
	uint64_t since, until;
	uint32_t cpu;

	/* Once for each poll, however many processes are watched. */
	if (now == state->polled_at)
		return;
	state->polled_at = now;
	if (bpf_map_get_next_key(arrivals, NULL, &cpu))
		return;
	for (cpu = 0; cpu < state->timers.count; cpu++) {
		int err;

		if (bpf_map_lookup_and_delete_elem(arrivals, &cpu, &since))
			continue;
		err = start_timer(state, cpu, cpu_timer_open);
		until = clock_monotonic();
		count_unsampled(session, since, until);
		if (!err)
			continue;
		bpf_map_update_elem(arrivals, &cpu, &until, BPF_ANY);
		tracee_warn(
			tracee,
			"cannot sample a CPU that has come online: %s. nodeprof keeps trying, and counts what it misses as " DROP_CPU_UNSAMPLED
			".",
			strerror(-err));
	}
}

int cpu_set_period(struct session *session, uint64_t period_ns)
{
	struct cpu_state *state = session->states[FAMILY_CPU];

	vec_for_each(timer, &state->timers)
		if (*timer >= 0 && ioctl(*timer, PERF_EVENT_IOC_PERIOD, &period_ns))
			return -errno;
	state->period_ns = period_ns;
	return 0;
}

static void close_cpu(struct session *session)
{
	struct cpu_state *state = session->states[FAMILY_CPU];

	vec_for_each(timer, &state->timers)
		file_close(timer);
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

static void charge_route(struct tracee *tracee, const struct tick_record *tick)
{
	struct route route;

	if (routes_find(tracee, tracee_route(tracee, tick->stack, tick->route), &route))
		tracee_add(tracee,
			   SERIES(METRIC_ROUTE_CPU, tracee->service, route.method, route.template),
			   (double)tick->weight / tracee->session->options.frequency);
}

const struct family cpu_family = {
	.id = FAMILY_CPU,
	.name = "cpu",
	.events = EVENT_BIT(EVENT_CPU),
	.assists = EVENT_BIT(EVENT_STALL) | EVENT_BIT(EVENT_AWAIT),
	.hooks = "a perf_event timer on each CPU",
	.state_size = sizeof(struct cpu_state),
	.open = open_cpu,
	.start = start_cpu,
	.close = close_cpu,
	.attach = attach_cpu,
	.on_tick = charge_route,
	.on_poll = sample_new_cpus,
};
