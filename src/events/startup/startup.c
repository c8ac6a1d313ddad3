/*
 * The start-up of a command: from its first instruction until one of its Node processes listens.
 * It adds to `cpu`, whose samples it sums by package, and takes its hooks off once that is over.
 */
#include <string.h>

#include "events/startup/owner.h"
#include "hooks/hooks.h"
#include "model/startup_event.h"
#include "sym/node_binary.h"

#include "startup.h"
#include "startup.skel.h"

#define LONGEST_STARTUP (5 * 60 * SECOND)
#define HOOK_LABEL "uprobe:compile"

/* Node 16's way to compile CommonJS, that of later ones, and that for ES modules. */
static const char *const compilers[] = {
	"_ZN2v814ScriptCompiler24CompileFunctionInContextENS_5LocalINS_7ContextEEEPNS0_6SourceEmPNS1_INS_6StringEEEmPNS1_INS_6ObjectEEENS0_14CompileOptionsENS0_13NoCacheReasonEPNS1_INS_14ScriptOrModuleEEE",
	"_ZN2v814ScriptCompiler15CompileFunctionENS_5LocalINS_7ContextEEEPNS0_6SourceEmPNS1_INS_6StringEEEmPNS1_INS_6ObjectEEENS0_14CompileOptionsENS0_13NoCacheReasonE",
	"_ZN2v814ScriptCompiler13CompileModuleEPNS_7IsolateEPNS0_6SourceENS0_14CompileOptionsENS0_13NoCacheReasonE",
};

struct part_key {
	uint32_t part, package; /* in `names` */
};

/* Kept one by one, since it is known only later which came before the listen. */
struct charge {
	uint64_t time, ns;
	struct part_key key;
};

struct part_sum {
	struct part_key key;
	uint64_t ns;
};

struct startup_state {
	struct startup_bpf *bpf;
	bool is_over;
	struct strings names;
	VEC(struct charge) charges;
	/* Time in which some process ran unwatched, and the end of the latest such span. */
	uint64_t unwatched_ns, unwatched_until;
};

struct startup_tracee {
	char compiled[MAX_COMPILED_NAME + 1];
};

static struct startup_state *state_of(const struct tracee *tracee)
{
	return tracee->session->states[FAMILY_STARTUP];
}

static int startup_open(struct session *session, struct bpf_object_skeleton **skeleton,
			struct error *error)
{
	struct startup_state *state = session->states[FAMILY_STARTUP];

	/* Without a message: nothing is missing. */
	if (!session->options.explains_startup)
		return -ENOTSUP;
	strings_init(&state->names);
	state->bpf = startup_bpf__open_opts(session_open_options(session));
	if (!state->bpf)
		return fail_no_memory(error);
	*skeleton = state->bpf->skeleton;
	return 0;
}

static void startup_close(struct session *session)
{
	struct startup_state *state = session->states[FAMILY_STARTUP];

	if (!session->options.explains_startup)
		return;
	startup_bpf__destroy(state->bpf);
	strings_free(&state->names);
	vec_free(&state->charges);
}

static int startup_attach(struct tracee *tracee, struct error *error)
{
	struct hook hook = { state_of(tracee)->bpf->progs.on_compile,
			     session_event(tracee->session, EVENT_CPU), HOOK_LABEL,
			     .is_optional = true };
	const struct module *node = symbolizer_node_module(tracee->symbolizer);
	bool has_any = false, has_failed = false;
	struct symbol symbol;

	if (state_of(tracee)->is_over)
		return 0;
	array_for_each(name, compilers) {
		if (binary_find_symbol(node->binary, SYMBOLS_EXPORTED, *name, &symbol))
			continue;
		has_any = true;
		has_failed |= hook_function(tracee, &hook, node, &symbol, error) < 0;
	}
	if (has_failed)
		hooks_detach_labelled(tracee, HOOK_LABEL);
	if (has_failed || !has_any)
		tracee_note(
			tracee,
			"cannot see which modules %u compiles, so at start-up that time goes to whatever loads them.",
			tracee->pid);
	/* No sample depends on it. */
	tracee_forget_hook(tracee, HOOK_LABEL);
	return 0;
}

static void add_unwatched(struct startup_state *state, uint64_t start_ticks, uint64_t until)
{
	uint64_t start = clock_monotonic() - proc_age_ns(start_ticks);
	uint64_t from = MAX(start, state->unwatched_until);

	if (until <= from)
		return;
	state->unwatched_ns += until - from;
	state->unwatched_until = until;
}

static void add_charge(struct tracee *tracee, const struct owner *owner, uint64_t time, uint64_t ns)
{
	struct startup_state *state = state_of(tracee);
	struct part_key key = { strings_intern(&state->names, owner->part),
				strings_intern(&state->names, owner->package) };

	if (key.part == STRING_FAILED || key.package == STRING_FAILED ||
	    !vec_push(&state->charges, ((struct charge){ time, ns, key })))
		tracee_count_drops(tracee, DROP_NO_MEMORY, 1);
}

static void startup_begin(struct tracee *tracee)
{
	const struct command_start *command = &tracee->session->command;

	if (command->is_held && tracee->pid == command->pid)
		add_charge(tracee, &(struct owner){ PART_NODE }, 0, command->unsampled_ns);
	else
		add_unwatched(state_of(tracee), tracee->target->id.start_ticks,
			      tracee->attached_at);
}

/* Only the names of packages matter, and those are ASCII. */
static void startup_on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	const struct compile_record *compile = (const void *)record;
	char *out = ((struct startup_tracee *)tracee->states[FAMILY_STARTUP])->compiled;

	if (size < sizeof(*compile))
		return;
	for (size_t i = 0; i + compile->is_two_byte < MIN(compile->size, MAX_COMPILED_NAME);
	     i += 1 + compile->is_two_byte) {
		bool is_ascii =
			compile->name[i] < 0x80 && !(compile->is_two_byte && compile->name[i + 1]);

		*out++ = (char)(is_ascii ? compile->name[i] : '?');
	}
	*out = '\0';
}

static void startup_on_tick(struct tracee *tracee, const struct tick_record *tick)
{
	const struct startup_tracee *own = tracee->states[FAMILY_STARTUP];
	struct owner owner = { PART_UNNAMED };
	uint32_t stack;

	if (state_of(tracee)->is_over || tick->record.tid != tracee->pid)
		return;
	stack = tracee_stack(tracee, tick->stack);
	if (stack != STACK_FAILED)
		owner = owner_of_stack(&tracee->session->recording->stacks, stack, own->compiled);
	add_charge(tracee, &owner, tick->record.time,
		   tick->weight * SECOND / tracee->session->options.frequency);
}

static void add_part(struct tracee *tracee, struct event event, const char *part,
		     const char *package, uint64_t ns)
{
	struct field fields[] = { TEXT_FIELD(STARTUP_PART, part),
				  TEXT_FIELD(STARTUP_PACKAGE, package) };

	event.name = STARTUP_PART_EVENT;
	event.duration_ns = ns;
	event.fields = fields;
	event.field_count = *package ? 2 : 1;
	if (ns)
		tracee_add_event(tracee, &event);
}

/* Returns their sum. */
static uint64_t add_cpu_parts(struct tracee *tracee, const struct event *event, uint64_t until)
{
	const struct startup_state *state = state_of(tracee);
	struct table sums = TABLE_OF(struct part_sum, key);
	uint64_t total = 0;

	vec_for_each(charge, &state->charges) {
		struct part_sum *sum;

		if (charge->time > until)
			continue;
		total += charge->ns;
		if ((sum = table_get(&sums, &charge->key)))
			sum->ns += charge->ns;
		else
			tracee_count_drops(tracee, DROP_NO_MEMORY, 1);
	}
	table_for_each(const struct part_sum, sum, &sums)
		add_part(tracee, *event, strings_text(&state->names, sum->key.part),
			 strings_text(&state->names, sum->key.package), sum->ns);
	table_free(&sums);
	return total;
}

static void report_startup(struct tracee *tracee, const struct listen_call *call)
{
	const struct startup_state *state = state_of(tracee);
	const struct command_start *command = &tracee->session->command;
	struct field fields[] = { DURATION_FIELD(STARTUP_HELD, command->held_ns),
				  INTEGER_FIELD(STARTUP_PORT, call->port) };
	uint64_t start = MIN(command->time + command->held_ns, call->time);
	uint64_t after_listen = MAX(state->unwatched_until, call->time) - call->time;
	uint64_t unwatched = state->unwatched_ns - MIN(after_listen, state->unwatched_ns);
	uint64_t cpu_ns, rest;
	struct event event = {
		STARTUP_EVENT,
		session_unix_time(tracee->session, start),
		call->time - start,
		call->pid,
		call->pid,
		.fields = fields,
		.field_count = call->port ? 2 : 1,
	};

	tracee_add_event(tracee, &event);
	cpu_ns = add_cpu_parts(tracee, &event, call->time);
	/* Processes that start side by side can use more CPU time than passes. */
	rest = event.duration_ns - MIN(event.duration_ns, cpu_ns);
	unwatched = MIN(unwatched, rest);
	add_part(tracee, event, PART_UNWATCHED, "", unwatched);
	add_part(tracee, event, PART_WAITING, "", rest - unwatched);
}

static void finish(struct session *session)
{
	struct startup_state *state = session->states[FAMILY_STARTUP];

	state->is_over = true;
	vec_free(&state->charges);
	startup_bpf__detach(state->bpf);
	for_each_tracee(entry, session)
		hooks_detach_labelled(entry->tracee, HOOK_LABEL);
}

/* A Node of the command's that is not watched yet. All its life so far is then noted as unwatched.
 */
static bool is_newcomer(struct tracee *tracee, const struct listen_call *call)
{
	pid_t pid = (pid_t)call->pid, command = (pid_t)tracee->session->command.pid;
	struct proc_stat stat;

	if ((pid != command && !proc_descends_from(pid, command)) || !process_is_node(pid) ||
	    proc_stat_read(pid, &stat))
		return false;
	add_unwatched(state_of(tracee), stat.start_ticks, call->time);
	return true;
}

static void look_for_listen(struct tracee *tracee)
{
	struct startup_state *state = state_of(tracee);
	struct listen_call call;

	while (!state->is_over && !bpf_map__lookup_and_delete_elem(state->bpf->maps.listens, NULL,
								   0, &call, sizeof(call), 0)) {
		if (!tracee_find(tracee->session, call.pid) && !is_newcomer(tracee, &call))
			continue;
		report_startup(tracee, &call);
		finish(tracee->session);
	}
}

static void startup_on_poll(struct tracee *tracee, uint64_t now)
{
	look_for_listen(tracee);
	if (!state_of(tracee)->is_over && now > tracee->session->command.time + LONGEST_STARTUP)
		finish(tracee->session);
}

const struct family startup_family = {
	.id = FAMILY_STARTUP,
	.name = "startup",
	.assists = EVENT_BIT(EVENT_CPU),
	.requires = FAMILY_BIT(FAMILY_CPU),
	.state_size = sizeof(struct startup_state),
	.tracee_state_size = sizeof(struct startup_tracee),
	.open = startup_open,
	.close = startup_close,
	.attach = startup_attach,
	.begin = startup_begin,
	.stop = look_for_listen,
	.on_record = startup_on_record,
	.on_tick = startup_on_tick,
	.on_poll = startup_on_poll,
};
