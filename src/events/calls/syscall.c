/* The `syscall:GLOB` and `fs` events, from the tracepoints in bpf/syscall.bpf.c. */
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "events/calls/calls.h"
#include "events/calls/syscall_names.h"

#include "syscall.skel.h"

#define EVENTS (EVENT_BIT(EVENT_SYSCALL) | EVENT_BIT(EVENT_FS))

struct syscall_state {
	struct syscall_bpf *bpf;
	struct syscall_names names;
};

static int refuse_pattern(const struct syscall_state *state, const char *glob, struct error *error)
{
	char stem[5];
	size_t shown = 0;

	text_copy(stem, sizeof(stem), glob + strspn(glob, "*?"));
	stem[strcspn(stem, "*?[")] = '\0';
	error_describe(error, "no system call of this machine matches '%s'.", glob);
	array_for_each(name, state->names.by_number)
		if (error && *name && strcasestr(*name, stem) && shown < 6)
			error_describe(error, "%s%s %s", error->message,
				       shown++ ? "," : " Near names:", *name);
	return fail(error, -EINVAL, "%s%s `nodeprof list -e 'syscall:*'` shows them all.",
		    error ? error->message : "", shown ? "." : "");
}

static int choose_matches(struct syscall_state *state, const struct chosen_event *event,
			  struct error *error)
{
	const char *glob = chosen_event_argument(event);
	bool any = false;

	for (size_t number = 0; number < MAX_SYSCALLS; number++) {
		struct syscall_choice *choice = &state->bpf->rodata->syscalls[number];
		const char *name = syscall_name(&state->names, number);

		if (!*name || fnmatch(glob, name, FNM_CASEFOLD))
			continue;
		if (!choice->slots)
			choice->first_slot = event->config.slot;
		choice->slots |= 1U << event->config.slot;
		any = true;
	}
	return any ? 0 : refuse_pattern(state, glob, error);
}

static int open_syscall(struct session *session, struct bpf_object_skeleton **skeleton,
			struct error *error)
{
	struct syscall_state *state = session->states[FAMILY_SYSCALL];
	struct event_config fs = session_event_config(session, EVENT_FS);
	struct syscall_bpf *bpf = syscall_bpf__open_opts(session_open_options(session));

	if (!bpf)
		return fail_no_memory(error);
	state->bpf = bpf;
	syscall_names_load(&state->names);
	bpf->rodata->takes_stacks = calls_configure(session, EVENTS, bpf->rodata->call_events);
	bpf->rodata->fs_slot = fs.slot;
	for (size_t number = 0; number < MAX_SYSCALLS; number++) {
		syscall_describe(syscall_name(&state->names, number),
				 &bpf->rodata->syscalls[number]);
		bpf->rodata->syscalls[number].is_fs &= fs.enabled;
	}
	for (unsigned opcode = 0; opcode < MAX_IO_URING_OPCODES; opcode++)
		bpf->rodata->io_uring_syscalls[opcode] = syscall_for_io_uring(opcode) + 1;
	bpf_program__set_autoload(bpf->progs.on_ring_submit, fs.enabled);
	bpf_program__set_autoload(bpf->progs.on_ring_complete, fs.enabled);

	for_each_event_of(EVENT_SYSCALL, event, session)
	{
		int err = choose_matches(state, event, error);

		if (err)
			return err;
	}
	*skeleton = bpf->skeleton;
	return 0;
}

/* A kernel without io_uring has none of these, and then no file operation goes that way. */
static int start_syscall(struct session *session, struct error *error)
{
	struct syscall_bpf *bpf = ((struct syscall_state *)session->states[FAMILY_SYSCALL])->bpf;

	(void)error;
	if (!session_event(session, EVENT_FS))
		return 0;
	bpf->links.on_ring_complete = bpf_program__attach_raw_tracepoint(
		bpf->progs.on_ring_complete, "io_uring_complete");
	bpf->links.on_ring_submit =
		bpf_program__attach_raw_tracepoint(bpf->progs.on_ring_submit, "io_uring_submit_req")
			?: bpf_program__attach_raw_tracepoint(bpf->progs.on_ring_submit,
							      "io_uring_submit_sqe");
	return 0;
}

static void close_syscall(struct session *session)
{
	struct syscall_state *state = session->states[FAMILY_SYSCALL];

	syscall_bpf__destroy(state->bpf);
	syscall_names_free(&state->names);
}

static int attach_syscall(struct tracee *tracee, struct error *error)
{
	struct syscall_bpf *bpf =
		((struct syscall_state *)tracee->session->states[FAMILY_SYSCALL])->bpf;

	(void)error;
	for_each_event_of(EVENT_SYSCALL, event, tracee->session)
		tracee_set_hook_up(tracee, event, "sys_exit", true);
	for_each_event_of(EVENT_FS, event, tracee->session)
	{
		tracee_set_hook_up(tracee, event, "sys_exit", true);
		tracee_set_hook_up(tracee, event, "io_uring",
				   bpf->links.on_ring_submit && bpf->links.on_ring_complete);
	}
	return 0;
}

static void detach_syscall(struct tracee *tracee)
{
	struct syscall_state *state = tracee->session->states[FAMILY_SYSCALL];

	calls_forget(tracee, state->bpf->maps.ring_operations);
}

static void on_line(struct tracee *tracee, const struct record *record, size_t size)
{
	const struct syscall_state *state = tracee->session->states[FAMILY_SYSCALL];
	const struct call_line *line = (const struct call_line *)record;
	struct field fields[4] = { TEXT_FIELD("name", syscall_name(&state->names, line->name)) };
	size_t count = 1;

	(void)size;
	if (line->fd != NO_FD)
		fields[count++] = INTEGER_FIELD("fd", line->fd);
	if (line->text[0])
		fields[count++] = TEXT_FIELD(line->fd == NO_FD ? "path" : "file", line->text);
	if (line->result < 0 && line->result >= -MAX_ERRNO)
		fields[count++] = TEXT_FIELD("error", syscall_error_name(-line->result));
	else
		fields[count++] = INTEGER_FIELD("result", line->result);
	tracee_add_line(tracee, &line->line, fields, count);
}

static void on_tally(struct tracee *tracee, const struct tally_key *key, const struct tally *tally)
{
	const struct syscall_state *state = tracee->session->states[FAMILY_SYSCALL];

	calls_add_tally(tracee, key, tally, syscall_name(&state->names, key->labels[1]),
			syscall_error_name(key->labels[2]));
}

const struct family syscall_family = {
	.id = FAMILY_SYSCALL,
	.name = "syscall",
	.events = EVENTS,
	.hooks = "tracepoints sys_enter and sys_exit, and io_uring's",
	.drop_reasons = { [DROP_SYSCALL_STACK_BUDGET] = "syscall_stack_budget",
			  [DROP_SYSCALL_UNTRACKED] = "syscall_untracked" },
	.state_size = sizeof(struct syscall_state),
	.open = open_syscall,
	.start = start_syscall,
	.close = close_syscall,
	.attach = attach_syscall,
	.detach = detach_syscall,
	.on_record = on_line,
	.on_tally = on_tally,
};
