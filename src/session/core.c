#include "session/core.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "session/tallies.h"
#include "socket.h"

#include "core.skel.h"

#define INITIAL_PID_NAMESPACE 0xeffffffc

/* Tallies are distinct (series, bucket) pairs and stacks in one second. */
struct map_sizes {
	uint32_t ring_bytes, tallies;
};

static const struct map_sizes for_few = { 2 * MIB, 8192 }, for_many = { 8 * MIB, 65536 };

struct core_state {
	struct core_bpf *bpf;
	struct control *control;
	struct ring_buffer *ring;
	size_t bytes_read; /* in the read of the ring that is under way */
	struct tallies tallies;
	VEC(struct tick_record) ticks; /* whose counts have not been drained yet */
};

static struct core_state *core_of(const struct session *session)
{
	return session->states[FAMILY_CORE];
}

struct control *core_control(const struct session *session)
{
	return core_of(session)->control;
}

int core_processes_fd(const struct session *session)
{
	return bpf_map__fd(core_of(session)->bpf->maps.processes);
}

int core_ring_fd(const struct session *session)
{
	return ring_buffer__epoll_fd(core_of(session)->ring);
}

static const struct map_sizes *map_sizes(const struct session *session)
{
	return session->options.expects_many ? &for_many : &for_few;
}

static int open_core(struct session *session, struct bpf_object_skeleton **skeleton,
		     struct error *error)
{
	struct core_state *state = core_of(session);

	state->bpf = core_bpf__open_opts(session_open_options(session));
	if (!state->bpf)
		return fail_no_memory(error);
	bpf_map__set_max_entries(state->bpf->maps.processes, MAX_TARGETS);
	bpf_map__set_max_entries(state->bpf->maps.ring, map_sizes(session)->ring_bytes);
	bpf_map__set_max_entries(state->bpf->maps.tallies_0, map_sizes(session)->tallies);
	bpf_map__set_max_entries(state->bpf->maps.tallies_1, map_sizes(session)->tallies);
	bpf_map__set_max_entries(
		state->bpf->maps.connections,
		session_wants(session, FAMILY_SOCKET) ? MAX_CONNECTIONS - DIRECT_CONNECTIONS : 1);
	bpf_map__set_max_entries(state->bpf->maps.direct_connections,
				 session_wants(session, FAMILY_SOCKET) ? DIRECT_CONNECTIONS : 1);
	state->bpf->rodata->least_node_pages = MIN_NODE_CODE / getpagesize();
	bpf_program__set_autoload(state->bpf->progs.on_fork, session->options.follows_new);
	*skeleton = state->bpf->skeleton;
	return 0;
}

static uint32_t own_pid_namespace(void)
{
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == INITIAL_PID_NAMESPACE)
		return 0;
	return namespace.st_ino;
}

static int dispatch_record(void *context, void *data, size_t size)
{
	const struct record *record = data;
	struct session *session = context;
	struct tracee *tracee = tracee_find(session, record->pid);

	if (tracee)
		tracee->is_dormant = false;
	if (tracee && record->family < FAMILY_COUNT && tracee->states[record->family] &&
	    session->families[record->family]->on_record)
		session->families[record->family]->on_record(tracee, record, size);
	if (record->family == FAMILY_CORE && record->type <= RECORD_EXIT &&
	    session->options.on_process)
		session->options.on_process(session->options.context, record);

	/* Under a flood libbpf would never return by itself. */
	core_of(session)->bytes_read += size;
	return core_of(session)->bytes_read < map_sizes(session)->ring_bytes ? 0 : -EAGAIN;
}

static int start_core(struct session *session, struct error *error)
{
	struct core_state *core = core_of(session);
	struct core_bpf *bpf = core->bpf;
	struct control *control = mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE, MAP_SHARED,
				       bpf_map__fd(bpf->maps.control), 0);

	if (control == MAP_FAILED)
		return fail(error, -errno, "cannot map BPF memory: %s.", strerror(errno));
	core->control = control;
	control->pid_namespace = own_pid_namespace();
	control->wake_at_bytes = map_sizes(session)->ring_bytes / 4;
	control->reports_execs = session->options.follows_new;
	control->sample_weight = 1;
	memcpy(control->bounds, histogram_bounds(), sizeof(control->bounds));

	session->stacks.kernel.program_fd = bpf_program__fd(bpf->progs.name_kernel_address);
	core->tallies = (struct tallies){
		control, { bpf_map__fd(bpf->maps.tallies_0), bpf_map__fd(bpf->maps.tallies_1) }
	};
	core->ring = ring_buffer__new(bpf_map__fd(bpf->maps.ring), dispatch_record, session, NULL);
	if (!core->ring)
		return fail(error, -errno, "cannot map the BPF ring buffer: %s.", strerror(errno));
	return 0;
}

static void close_core(struct session *session)
{
	struct core_state *core = core_of(session);

	ring_buffer__free(core->ring);
	if (core->control)
		munmap(core->control, sizeof(*core->control));
	vec_free(&core->ticks);
	core_bpf__destroy(core->bpf);
}

void core_read_ring(struct session *session)
{
	core_of(session)->bytes_read = 0;
	ring_buffer__consume(core_of(session)->ring);
}

static void dispatch_tally(void *context, const struct tally_key *key, const struct tally *tally)
{
	struct session *session = context;
	struct tracee *tracee = tracee_find(session, key->pid);

	if (tracee && key->family < FAMILY_COUNT && tracee->states[key->family] &&
	    session->families[key->family]->on_tally)
		session->families[key->family]->on_tally(tracee, key, tally);
}

/* A tick goes into the same recording as its count. */
static void add_ticks(struct session *session, uint32_t drained_half)
{
	size_t kept = 0;

	vec_for_each(tick, &core_of(session)->ticks) {
		struct tracee *tracee = tracee_find(session, tick->record.pid);

		if (tracee && tick->half == drained_half)
			tracee_add_tick(tracee, tick);
		else if (tracee)
			core_of(session)->ticks.items[kept++] = *tick;
	}
	core_of(session)->ticks.count = kept;
}

bool core_drain(struct session *session)
{
	int half = tallies_retire(&core_of(session)->tallies);

	/* Every stack and route that the retired half mentions is in the ring by now. */
	core_read_ring(session);
	if (half < 0 || tallies_drain(&core_of(session)->tallies, dispatch_tally, session))
		return false;
	add_ticks(session, half);
	return true;
}

static void on_stack(struct tracee *tracee, const struct stack_record *stack)
{
	/* One that could not be kept is counted as lost wherever its id turns up. */
	stack_table_learn(&tracee->session->stacks, stack, tracee->symbolizer, &tracee->roles);
}

static void on_tick(struct tracee *tracee, const struct tick_record *tick)
{
	const struct chosen_event *cpu = session_event(tracee->session, EVENT_CPU);

	TELL_FAMILIES(tracee, on_tick, tick);
	if (!cpu)
		return;
	if (!vec_push(&core_of(tracee->session)->ticks, *tick))
		tracee_count_drops(tracee, DROP_NO_MEMORY, 1);
	if (cpu->config.lines)
		tracee_add_line(tracee,
				&(struct line_record){ tick->record, 0,
						       cpu->config.stacks ? tick->stack : 0,
						       cpu->config.slot },
				NULL, 0);
}

static void on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	(void)size;
	/* It may be of an earlier process with this PID, or of the exec that made this one Node. */
	if (record->time < tracee->attached_at)
		return;
	if (record->type == RECORD_STACK)
		on_stack(tracee, (const struct stack_record *)record);
	else if (record->type == RECORD_TICK)
		on_tick(tracee, (const struct tick_record *)record);
	else if (record->type != RECORD_THREADS)
		tracee->has_ended = true;
}

const struct family core_family = {
	.id = FAMILY_CORE,
	.name = "core",
	.events = ALL_EVENTS,
	.hooks = "tracepoints sched_process_exec, sched_process_fork and sched_process_exit",
	.drop_reasons = { [DROP_RING_FULL] = "ring_full", [DROP_TALLIES_FULL] = "map_full" },
	.state_size = sizeof(struct core_state),
	.open = open_core,
	.start = start_core,
	.close = close_core,
	.on_record = on_record,
	.on_tally = tracee_add_stack_tally,
};
