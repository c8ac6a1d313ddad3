/* Deoptimisations: which function left its optimised code, where, and why. */
#include "hooks/hooks.h"

#include "deopt.h"
#include "deopt.skel.h"

#define HOOK_LABEL "Deoptimizer::New"
#define NEW "_ZN2v88internal11Deoptimizer3NewEmNS0_14DeoptimizeKindEmiPNS0_7IsolateE"
#define NEW_WITH_ID "_ZN2v88internal11Deoptimizer3NewEmNS0_14DeoptimizeKindEjmiPNS0_7IsolateE"

struct deopt_state {
	struct deopt_bpf *skeleton;
};

static int deopt_open(struct session *session, struct bpf_object_skeleton **skeleton,
		      struct error *error)
{
	struct deopt_state *state = session->states[FAMILY_DEOPT];

	state->skeleton = deopt_bpf__open_opts(session_open_options(session));
	if (!state->skeleton)
		return fail_no_memory(error);
	state->skeleton->rodata->deopt_event = session_event_config(session, EVENT_DEOPT);
	*skeleton = state->skeleton->skeleton;
	return 0;
}

static void deopt_close(struct session *session)
{
	struct deopt_state *state = session->states[FAMILY_DEOPT];

	deopt_bpf__destroy(state->skeleton);
}

static int deopt_attach(struct tracee *tracee, struct error *error)
{
	struct deopt_state *state = tracee->session->states[FAMILY_DEOPT];
	struct hook hook = { state->skeleton->progs.on_deopt,
			     session_event(tracee->session, EVENT_DEOPT), HOOK_LABEL };
	int result = hook_function_named(tracee, &hook, NEW, error);

	if (result == -ENOENT) {
		hook.cookie = true;
		result = hook_function_named(tracee, &hook, NEW_WITH_ID, error);
	}
	if (result == -ENOENT)
		return fail(
			error, result,
			"the Node binary of %u has no symbol for V8's deoptimiser. Install its debug file, or use an unstripped build.",
			tracee->pid);
	return MIN(result, 0);
}

static void deopt_on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	const struct deopt_line *line = (const void *)record;
	struct field fields[MAX_EVENT_FIELDS], *field = fields;
	struct deoptimization deopt;

	if (size < sizeof(*line))
		return;
	symbolizer_explain_deopt(tracee->symbolizer, record, line->exit, &line->function, &deopt);
	if (!deopt.reason[0])
		tracee_count_drops(tracee, "deopt_unexplained", 1);
	*field++ = TEXT_FIELD("function", deopt.function.name);
	*field++ = TEXT_FIELD("reason", deopt.reason[0] ? deopt.reason : NAME_UNKNOWN);
	if (deopt.function.tier != TIER_UNKNOWN)
		*field++ = TEXT_FIELD("tier", tier_name(deopt.function.tier));
	if (deopt.place.line) {
		if (deopt.place.inlined)
			*field++ = TEXT_FIELD("inlined_function", deopt.place.name);
		*field++ = TEXT_FIELD("file", deopt.place.file);
		*field++ = INTEGER_FIELD("line", deopt.place.line);
	}
	tracee_add_line(tracee, &line->line, fields, field - fields);
}

const struct family deopt_family = {
	.id = FAMILY_DEOPT,
	.name = "deopt",
	.events = EVENT_BIT(EVENT_DEOPT),
	.hooks = "a uprobe on V8's " HOOK_LABEL,
	.state_size = sizeof(struct deopt_state),
	.open = deopt_open,
	.close = deopt_close,
	.attach = deopt_attach,
	.on_record = deopt_on_record,
};
