/*
 * The `error` event: errors by class, the lines that make them, and the one that ends a process.
 *
 * A uprobe costs microseconds, and some applications make errors by the hundred thousand. So the
 * hook has an allowance. Past that it is detached for a while, and comes back with half a burst.
 * The errors in between are estimated from the CPU time that the process used.
 */
#include <math.h>
#include <string.h>

#include "events/error/classes.h"
#include "hooks/hooks.h"

#include "error.skel.h"

#define HOOK_LABEL "ErrorUtils::Construct"
#define CRASH_LABEL "ReportFatalException"
#define CRASH_SYMBOL                                                                               \
	"_ZN4nodeL20ReportFatalExceptionEPNS_11EnvironmentEN2v85LocalINS2_5ValueEEENS3_INS2_7MessageEEENS_21EnhanceFatalExceptionE"

#define ALLOWANCE_DIVISOR 128
#define ALLOWANCE_BURST (40 * MILLISECOND)
/* Twice what repaying takes, since the process goes on paying until the hook is gone. */
#define PAUSE (5 * SECOND)
/* Every attach holds up the host's forks, so processes take turns. */
#define ATTACH_SPACING (500 * MILLISECOND)

static const char *const construct_symbols[] = {
	"_ZN2v88internal10ErrorUtils9ConstructEPNS0_7IsolateENS0_6HandleINS0_10JSFunctionEEENS4_INS0_6ObjectEEES8_S8_NS0_13FrameSkipModeES8_NS1_20StackTraceCollectionE",
	"_ZN2v88internal10ErrorUtils9ConstructEPNS0_7IsolateENS0_12DirectHandleINS0_10JSFunctionEEENS4_INS0_6ObjectEEES8_S8_NS0_13FrameSkipModeES8_NS1_20StackTraceCollectionE",
};

struct error_state {
	struct error_bpf *bpf;
	uint64_t next_attach;
};

struct error_tracee {
	struct symbol construct;
	struct table classes;
	bool is_paused, has_stopped, has_crashed;
	uint64_t resume_at;
	struct error_line crash;

	/* The process's CPU time: as last read, that of each `recent_count`, and since a pause. */
	uint64_t cpu_ns, unseen_cpu_ns;
	double recent_cpu_ns, recent_cost_ns;
	double counted, estimated; /* since the latest window began, or the flush before */
};

static struct error_state *state_of(const struct session *session)
{
	return session->states[FAMILY_ERROR];
}

static struct error_class *find_class(const struct tracee *tracee, uint32_t id)
{
	return table_find(&((struct error_tracee *)tracee->states[FAMILY_ERROR])->classes, &id);
}

static int open_errors(struct session *session, struct bpf_object_skeleton **skeleton,
		       struct error *error)
{
	struct error_state *state = state_of(session);

	state->bpf = error_bpf__open_opts(session_open_options(session));
	if (!state->bpf)
		return fail_no_memory(error);
	state->bpf->rodata->error_event = session_event_config(session, EVENT_ERROR);
	*skeleton = state->bpf->skeleton;
	return 0;
}

static void close_errors(struct session *session)
{
	error_bpf__destroy(state_of(session)->bpf);
}

static int hook_errors(struct tracee *tracee, uint64_t repaid_at, struct error *error)
{
	const struct error_bpf *bpf = state_of(tracee->session)->bpf;
	const struct error_tracee *state = tracee->states[FAMILY_ERROR];
	struct error_process process = { { repaid_at, ALLOWANCE_BURST, ALLOWANCE_DIVISOR } };
	struct hook hook = { bpf->progs.on_error, session_event(tracee->session, EVENT_ERROR),
			     HOOK_LABEL };

	if (bpf_map__update_elem(bpf->maps.error_processes, &tracee->pid, sizeof(tracee->pid),
				 &process, sizeof(process), BPF_ANY))
		return fail_no_memory(error);
	return hook_function(tracee, &hook, symbolizer_node_module(tracee->symbolizer),
			     &state->construct, error);
}

static void hook_crash(struct tracee *tracee)
{
	const struct module *node = symbolizer_node_module(tracee->symbolizer);
	struct hook hook = { state_of(tracee->session)->bpf->progs.on_crash,
			     session_event(tracee->session, EVENT_ERROR), CRASH_LABEL,
			     .is_optional = true };
	struct symbol symbol;

	if (binary_find_symbol(node->binary, SYMBOLS_ALL, CRASH_SYMBOL, &symbol) ||
	    hook_function(tracee, &hook, node, &symbol, NULL))
		tracee_note(
			tracee,
			"a crash of %u will not name its exception: Node's " CRASH_LABEL
			" could not be hooked. If its binary is stripped, install the debug symbols.",
			tracee->pid);
}

static const char *describe_crash(struct tracee *tracee, uint32_t *stack)
{
	const struct error_tracee *state = tracee->states[FAMILY_ERROR];
	const struct error_class *class;

	if (!state || !state->has_crashed)
		return NULL;
	class = find_class(tracee, state->crash.class);
	*stack = tracee_stack(tracee, state->crash.line.stack);
	*stack = *stack == STACK_FAILED
			 ? STACK_EMPTY
			 : error_class_maker(class, &tracee->session->recording->stacks, *stack);
	return error_class_name(class);
}

static int attach_errors(struct tracee *tracee, struct error *error)
{
	struct binary *node = symbolizer_node_module(tracee->symbolizer)->binary;
	struct error_tracee *state = tracee->states[FAMILY_ERROR];
	int err = -ENOENT;

	state->classes = ERROR_CLASSES;
	state->cpu_ns = clock_process_cpu((pid_t)tracee->pid);
	array_for_each(name, construct_symbols)
		if (err)
			err = binary_find_symbol(node, SYMBOLS_ALL, *name, &state->construct);
	if (err)
		return fail(
			error, err,
			"the Node binary of %u has no symbol for V8's " HOOK_LABEL
			", so its errors are not counted. Install its debug file, or use an unstripped build.",
			tracee->pid);
	state->construct.name = HOOK_LABEL;
	err = hook_errors(tracee, 0, error);
	if (err)
		return err;
	hook_crash(tracee);
	tracee->describe_crash = describe_crash;
	return 0;
}

static void detach_errors(struct tracee *tracee)
{
	struct error_tracee *state = tracee->states[FAMILY_ERROR];

	bpf_map__delete_elem(state_of(tracee->session)->bpf->maps.error_processes, &tracee->pid,
			     sizeof(tracee->pid), 0);
	error_classes_free(&state->classes);
}

static void count_cpu(struct error_tracee *state, uint64_t cpu_ns)
{
	uint64_t used = cpu_ns - MIN(state->cpu_ns, cpu_ns);

	state->cpu_ns += used;
	if (state->has_stopped)
		return;
	if (state->is_paused)
		state->unseen_cpu_ns += used;
	else
		state->recent_cpu_ns += (double)used;
}

static void stop_errors(struct tracee *tracee)
{
	struct error_tracee *state = tracee->states[FAMILY_ERROR];

	count_cpu(state, clock_process_cpu((pid_t)tracee->pid));
	state->has_stopped = true;
}

static void pause_hook(struct tracee *tracee, uint64_t overdrawn_at)
{
	struct error_tracee *state = tracee->states[FAMILY_ERROR];

	hooks_detach_labelled(tracee, HOOK_LABEL);
	count_cpu(state, clock_process_cpu((pid_t)tracee->pid));
	state->is_paused = true;
	state->resume_at = overdrawn_at + PAUSE;
	tracee_note(
		tracee,
		"process %u makes too many errors to count each one cheaply. They are watched for a moment every few seconds, and their counts are estimates.",
		tracee->pid);
}

static void add_estimates(struct tracee *tracee)
{
	struct error_tracee *state = tracee->states[FAMILY_ERROR];
	/* Without the hook the same errors take less time. What it costs is known only roughly. */
	double own_ns =
		fmax(state->recent_cpu_ns - state->recent_cost_ns, state->recent_cpu_ns / 3);
	double scale = own_ns > 0 ? (double)state->unseen_cpu_ns / own_ns : 0;

	state->unseen_cpu_ns = 0;
	table_for_each(const struct error_class, class, &state->classes) {
		double count = round(class->recent_count * scale);

		if (count < 1)
			continue;
		tracee_add(tracee, SERIES(METRIC_ERRORS, tracee->service, error_class_name(class)),
			   count);
		tracee_count_drops(tracee, "errors_estimated", (uint64_t)count);
		state->estimated += count;
	}
}

static void scale_recent(struct error_tracee *state, double factor)
{
	state->counted = state->estimated = 0;
	state->recent_cpu_ns *= factor;
	state->recent_cost_ns *= factor;
	table_for_each(struct error_class, class, &state->classes)
		class->recent_count *= factor;
}

static void resume_if_due(struct tracee *tracee, uint64_t now)
{
	struct error_tracee *state = tracee->states[FAMILY_ERROR];
	struct error_state *shared = state_of(tracee->session);
	struct error error;

	if (!state->is_paused || now < state->resume_at || now < shared->next_attach)
		return;
	shared->next_attach = now + ATTACH_SPACING;
	if (hook_errors(tracee, now + ALLOWANCE_BURST / 2 * ALLOWANCE_DIVISOR, &error)) {
		tracee_warn(tracee, "%s", error.message);
		state->resume_at = UINT64_MAX;
		state->has_stopped = true;
		return;
	}
	count_cpu(state, clock_process_cpu((pid_t)tracee->pid));
	add_estimates(tracee);
	scale_recent(state, 0);
	state->is_paused = false;
}

static void flush_errors(struct tracee *tracee, uint64_t now)
{
	struct error_tracee *state = tracee->states[FAMILY_ERROR];

	(void)now;
	count_cpu(state, tracee->cpu_ns);
	tracee_add(tracee, SERIES(METRIC_ERRORS, tracee->service, "Error"), 0);
	if (state->is_paused)
		add_estimates(tracee);
	else
		scale_recent(state, 0.25);
	tracee->unmeasured[session_event(tracee->session, EVENT_ERROR)->config.slot] =
		state->estimated / fmax(state->counted + state->estimated, 1);
}

static void on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	struct error_tracee *state = tracee->states[FAMILY_ERROR];
	const struct error_line *line = (const void *)record;

	(void)size;
	if (record->type == RECORD_ERROR_CLASS) {
		error_classes_learn(&state->classes, tracee, (const void *)record);
	} else if (record->type == RECORD_ERROR_LINE) {
		tracee_add_line(
			tracee, &line->line,
			&TEXT_FIELD(ERROR_TYPE, error_class_name(find_class(tracee, line->class))),
			1);
	} else if (record->type == RECORD_ERROR_CRASH) {
		state->crash = *line;
		state->has_crashed = true;
	} else {
		pause_hook(tracee, record->time);
	}
}

/* The line that made the error, and inside that a frame with the name of its class. */
static void add_stack(struct tracee *tracee, const struct tally_key *key, uint64_t weight)
{
	const struct error_class *class = find_class(tracee, key->labels[2] >> 32);
	struct stacks *stacks = &tracee->session->recording->stacks;
	uint32_t stack = tracee_stack(tracee, key->labels[0]);

	if (stack != STACK_FAILED)
		stack = stacks_push(
			stacks, error_class_maker(class, stacks, stack),
			&(struct frame){ error_class_name(class), .kind = FRAME_MARKER });
	tracee_add_named_stack(tracee, session_event(tracee->session, EVENT_ERROR),
			       (uint32_t)key->labels[2], stack,
			       tracee_route(tracee, key->labels[0], key->labels[1]), weight);
}

static void on_tally(struct tracee *tracee, const struct tally_key *key, const struct tally *tally)
{
	struct error_tracee *state = tracee->states[FAMILY_ERROR];
	struct error_class *class;

	if (key->type == TALLY_ERROR_STACK) {
		add_stack(tracee, key, tally->sum);
		return;
	}
	class = find_class(tracee, key->labels[0]);
	tracee_add(tracee, SERIES(METRIC_ERRORS, tracee->service, error_class_name(class)),
		   (double)tally->count);
	state->recent_cost_ns += (double)tally->sum;
	state->counted += (double)tally->count;
	if (class)
		class->recent_count += (double)tally->count;
}

const struct family error_family = {
	.id = FAMILY_ERROR,
	.name = "error",
	.events = EVENT_BIT(EVENT_ERROR),
	.hooks = "uprobes on V8's " HOOK_LABEL " and Node's " CRASH_LABEL,
	.state_size = sizeof(struct error_state),
	.tracee_state_size = sizeof(struct error_tracee),
	.open = open_errors,
	.close = close_errors,
	.attach = attach_errors,
	.stop = stop_errors,
	.detach = detach_errors,
	.on_record = on_record,
	.on_tally = on_tally,
	.on_poll = resume_if_due,
	.on_flush = flush_errors,
};
