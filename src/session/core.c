/* The family that is always loaded: the shared maps, stacks, ticks, and the ends of processes. */
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "session/internal.h"

#include "core.skel.h"

#define INITIAL_PID_NAMESPACE 0xeffffffc

/* Tallies are distinct (series, bucket) pairs and stacks in one second. */
struct map_sizes {
	uint32_t ring_bytes, tallies;
};

static const struct map_sizes for_few = { 2 * MIB, 8192 }, for_many = { 8 * MIB, 65536 };

struct core_state {
	struct core_bpf *bpf;
};

static const struct map_sizes *map_sizes(const struct session *session)
{
	return session->options.expects_many ? &for_many : &for_few;
}

static int open_core(struct session *session, struct bpf_object_skeleton **skeleton,
		     struct error *error)
{
	struct core_state *state = session->states[FAMILY_CORE];

	state->bpf = core_bpf__open_opts(session_open_options(session));
	if (!state->bpf)
		return fail_no_memory(error);
	bpf_map__set_max_entries(state->bpf->maps.processes, MAX_TARGETS);
	bpf_map__set_max_entries(state->bpf->maps.ring, map_sizes(session)->ring_bytes);
	bpf_map__set_max_entries(state->bpf->maps.tallies_0, map_sizes(session)->tallies);
	bpf_map__set_max_entries(state->bpf->maps.tallies_1, map_sizes(session)->tallies);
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

	if (tracee && record->family < FAMILY_COUNT && tracee->states[record->family] &&
	    family_by_id(record->family)->on_record)
		family_by_id(record->family)->on_record(tracee, record, size);
	if (record->family == FAMILY_CORE && record->type == RECORD_EXEC &&
	    session->options.on_exec)
		session->options.on_exec(session->options.context, record->pid);

	/* Under a flood libbpf would never return by itself. */
	session->core->bytes_read += size;
	return session->core->bytes_read < session->core->ring_bytes ? 0 : -EAGAIN;
}

static int start_core(struct session *session, struct error *error)
{
	struct core_bpf *bpf = ((struct core_state *)session->states[FAMILY_CORE])->bpf;
	struct session_core *core = session->core;
	struct control *control = mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE, MAP_SHARED,
				       bpf_map__fd(bpf->maps.control), 0);

	if (control == MAP_FAILED)
		return fail(error, -errno, "cannot map BPF memory: %s.", strerror(errno));
	core->control = control;
	control->pid_namespace = own_pid_namespace();
	control->wake_at_bytes = map_sizes(session)->ring_bytes / 4;
	control->reports_execs = session->options.on_exec != NULL;
	control->sample_weight = 1;
	memcpy(control->bounds, histogram_bounds(), sizeof(control->bounds));

	core->stacks.kernel.program_fd = bpf_program__fd(bpf->progs.name_kernel_address);
	core->processes_fd = bpf_map__fd(bpf->maps.processes);
	core->tallies = (struct tallies){
		control, { bpf_map__fd(bpf->maps.tallies_0), bpf_map__fd(bpf->maps.tallies_1) }
	};
	core->ring_bytes = map_sizes(session)->ring_bytes;
	core->ring = ring_buffer__new(bpf_map__fd(bpf->maps.ring), dispatch_record, session, NULL);
	if (!core->ring)
		return fail(error, -errno, "cannot map the BPF ring buffer: %s.", strerror(errno));
	return 0;
}

static void close_core(struct session *session)
{
	ring_buffer__free(session->core->ring);
	if (session->core->control)
		munmap(session->core->control, sizeof(struct control));
	core_bpf__destroy(((struct core_state *)session->states[FAMILY_CORE])->bpf);
}

static void on_exit_record(struct tracee *tracee, const struct exit_record *ended)
{
	int status = ended->wait_status;
	char signal[16];
	struct field fields[] = {
		WIFSIGNALED(status) ? TEXT_FIELD("signal", signal)
				    : INTEGER_FIELD("status", WEXITSTATUS(status)),
		BOOLEAN_FIELD("out_of_memory", ended->out_of_memory),
	};

	if (!tracee->session->options.reports_exits)
		return;
	if (sigabbrev_np(WTERMSIG(status)))
		snprintf(signal, sizeof(signal), "SIG%s", sigabbrev_np(WTERMSIG(status)));
	else
		snprintf(signal, sizeof(signal), "%d", WTERMSIG(status));
	tracee_add_event(tracee, &(struct event){ .name = "exit",
						  .time = session_unix_time(tracee->session,
									    ended->record.time),
						  .pid = tracee->pid,
						  .tid = tracee->pid,
						  .fields = fields,
						  .field_count = ARRAY_SIZE(fields) });
}

static void on_stack(struct tracee *tracee, const struct stack_record *stack)
{
	/* One that could not be kept is counted as lost wherever its id turns up. */
	stack_table_learn(&tracee->session->core->stacks, stack, tracee->symbolizer,
			  &tracee->core->roles);
}

static void on_tick(struct tracee *tracee, const struct tick_record *tick)
{
	const struct chosen_event *cpu = session_event(tracee->session, EVENT_CPU);

	TELL_FAMILIES(tracee, on_tick, tick);
	if (!cpu)
		return;
	if (!vec_push(&tracee->session->core->ticks, *tick))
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
	else
		tracee->core->has_ended = true;
	if (record->type == RECORD_EXIT)
		on_exit_record(tracee, (const struct exit_record *)record);
}

const struct family core_family = {
	.id = FAMILY_CORE,
	.name = "core",
	.events = ALL_EVENTS,
	.hooks = "tracepoints sched_process_exec and sched_process_exit",
	.drop_reasons = { [DROP_RING_FULL] = "ring_full", [DROP_TALLIES_FULL] = "map_full" },
	.state_size = sizeof(struct core_state),
	.open = open_core,
	.start = start_core,
	.close = close_core,
	.on_record = on_record,
	.on_tally = tracee_add_stack_tally,
};
