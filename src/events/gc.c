/* Collector pauses by kind, from USDT probes where there are any and else from V8's functions. */
#include "gc.h"
#include "hooks/hooks.h"

#include "gc.skel.h"

#define V8_INTERNAL "_ZN2v88internal"
#define MAX_HOOK_PAIRS 3

/* With fewer stacks than this, their share says little until the recording ends. */
#define ENOUGH_STACKS 20

struct gc_state {
	struct gc_bpf *skeleton;
	uint16_t attachments;
};

struct gc_tracee {
	uint16_t attachment;
	enum gc_clue type_clue;
	bool is_hooked, has_stopped;
	uint64_t stacks, stacks_with_js;
};

struct site {
	const char *function;
	enum gc_clue clue;
};

/* The hooks that together see every pause of one generation of V8. */
struct hook_plan {
	const char *label;
	const char *sign; /* a function that only this generation exports; NULL for the latest */
	struct hook_pair {
		struct site start, end;
	} pairs[MAX_HOOK_PAIRS];
};

#define OLD_TRACER_START                                                                           \
	V8_INTERNAL "8GCTracer5StartENS0_16GarbageCollectorENS0_23GarbageCollectionReasonEPKc"
#define PROLOGUE V8_INTERNAL "4Heap23CallGCPrologueCallbacksENS_6GCTypeENS_15GCCallbackFlagsE"
#define EPILOGUE V8_INTERNAL "4Heap23CallGCEpilogueCallbacksENS_6GCTypeENS_15GCCallbackFlagsE"
#define SCOPE_ARGUMENT "NS0_8GCTracer5Scope7ScopeIdE"
#define MARKING_PROLOGUE V8_INTERNAL "4Heap41InvokeIncrementalMarkingPrologueCallbacksEv"
#define MARKING_EPILOGUE V8_INTERNAL "4Heap41InvokeIncrementalMarkingEpilogueCallbacksEv"
#define COLLECTION                                                                                 \
	V8_INTERNAL "4Heap24PerformGarbageCollectionENS0_16GarbageCollectorE"                      \
		    "NS0_23GarbageCollectionReasonEPKcNS_15GCCallbackFlagsE"
#define WEAK_TASK V8_INTERNAL "13GlobalHandles40InvokeSecondPassPhantomCallbacksFromTaskEv"
#define PAUSE_END V8_INTERNAL "8GCTracer19StopObservablePauseEv"

/* clang-format off */
static const struct hook_plan plans[] = {
	/* Node 16. The callbacks are inlined into incremental marking. */
	{ "uprobe:CallGCPrologueCallbacks", OLD_TRACER_START, {
		{ { PROLOGUE, GC_CLUE_OLD_TYPE }, { EPILOGUE, GC_CLUE_OLD_TYPE } },
		{ { MARKING_PROLOGUE, GC_CLUE_INCREMENTAL }, { MARKING_EPILOGUE, GC_CLUE_INCREMENTAL } },
	} },
	/* Node 18. They are inlined into collections too, so those are timed by the tracer. */
	{ "uprobe:PerformGarbageCollection", COLLECTION, {
		{ { COLLECTION, GC_CLUE_COLLECTOR }, { PAUSE_END, GC_CLUE_COLLECTION } },
		{ { WEAK_TASK, GC_CLUE_WEAK_CALLBACKS }, { EPILOGUE, GC_CLUE_TYPE } },
		{ { MARKING_PROLOGUE, GC_CLUE_INCREMENTAL }, { MARKING_EPILOGUE, GC_CLUE_INCREMENTAL } },
	} },
	{ "uprobe:CallGCPrologueCallbacks", NULL, {
		{ { PROLOGUE SCOPE_ARGUMENT, GC_CLUE_TYPE }, { EPILOGUE SCOPE_ARGUMENT, GC_CLUE_TYPE } },
	} },
};
/* clang-format on */

static const char usdt_label[] = "usdt:node:gc__start";

static const char *const kind_names[GC_KIND_COUNT] = {
	[GC_MINOR] = "minor",
	[GC_MAJOR] = "major",
	[GC_INCREMENTAL] = "incremental",
	[GC_WEAK_CALLBACKS] = "weakcb",
};

static int gc_open(struct session *session, struct bpf_object_skeleton **skeleton,
		   struct error *error)
{
	struct gc_state *state = session->states[FAMILY_GC];

	state->skeleton = gc_bpf__open_opts(session_open_options(session));
	if (!state->skeleton)
		return fail_no_memory(error);
	state->skeleton->rodata->gc_event = session_event_config(session, EVENT_GC);
	*skeleton = state->skeleton->skeleton;
	return 0;
}

static void gc_close(struct session *session)
{
	struct gc_state *state = session->states[FAMILY_GC];

	gc_bpf__destroy(state->skeleton);
}

static bool node_exports(const struct tracee *tracee, const char *name)
{
	struct symbol symbol;

	return !binary_find_symbol(symbolizer_node_module(tracee->symbolizer)->binary,
				   SYMBOLS_EXPORTED, name, &symbol);
}

static const struct chosen_event *served_event(const struct tracee *tracee)
{
	const struct session *session = tracee->session;

	return session_event(session, EVENT_GC) ?: session_event(session, EVENT_STALL) ?: session_event(session, EVENT_ALLOC);
}

static struct hook gc_hook(const struct tracee *tracee, const char *label, bool is_start,
			   enum gc_clue clue)
{
	const struct gc_bpf *skeleton =
		((struct gc_state *)tracee->session->states[FAMILY_GC])->skeleton;
	const struct gc_tracee *gc = tracee->states[FAMILY_GC];
	union gc_cookie cookie = {
		.clue = clue,
		.is_usdt = label == usdt_label,
		.attachment = gc->attachment,
	};

	return (struct hook){
		.program = is_start ? skeleton->progs.on_pause_start : skeleton->progs.on_pause_end,
		.event = served_event(tracee),
		.label = label,
		.cookie = cookie.bits,
	};
}

/* True where both probes are there. Ends are hooked first, so that no start is left open. */
static bool hook_probes(struct tracee *tracee, size_t first_module)
{
	const struct gc_tracee *gc = tracee->states[FAMILY_GC];
	struct hook start = gc_hook(tracee, usdt_label, true, gc->type_clue);
	struct hook end = gc_hook(tracee, usdt_label, false, gc->type_clue);
	int ends = hook_usdt(tracee, &end, "node", "gc__done", first_module, NULL);

	if (ends > 0 && hook_usdt(tracee, &start, "node", "gc__start", first_module, NULL) > 0)
		return true;
	if (ends) {
		hooks_detach_labelled(tracee, usdt_label);
		tracee_set_hook_up(tracee, end.event, usdt_label, false);
	}
	return false;
}

static int hook_plan(struct tracee *tracee, const struct hook_plan *plan, struct error *error)
{
	int result = 0;

	array_for_each(pair, plan->pairs) {
		struct hook start = gc_hook(tracee, plan->label, true, pair->start.clue);
		struct hook end = gc_hook(tracee, plan->label, false, pair->end.clue);

		if (pair->end.function && result >= 0)
			result = hook_function_named(tracee, &end, pair->end.function, error);
		if (pair->start.function && result >= 0)
			result = hook_function_named(tracee, &start, pair->start.function, error);
	}
	return result;
}

static void explain_absence(struct tracee *tracee, int code, const struct error *cause)
{
	const char *loss = session_event(tracee->session, EVENT_GC)
				   ? "GC pauses are not measured"
				   : "the collector's work cannot be told from the application's";

	if (code == -ENOENT)
		tracee_warn(tracee,
			    "%s: the Node binary of %u has neither USDT probes nor the symbols of "
			    "V8's collector. Install its debug file, or use an unstripped build.",
			    loss, tracee->pid);
	else
		tracee_warn(tracee, "%s in %u: %s", loss, tracee->pid, cause->message);
}

static bool hook_functions(struct tracee *tracee)
{
	const struct hook_plan *plan = plans;
	struct error cause = {};
	int result;

	while (plan->sign && !node_exports(tracee, plan->sign))
		plan++;
	result = hook_plan(tracee, plan, &cause);
	if (result >= 0)
		return true;
	hooks_detach_labelled(tracee, plan->label);
	tracee_set_hook_up(tracee, served_event(tracee), plan->label, false);
	explain_absence(tracee, result, &cause);
	return false;
}

/* Having no hook is not a failure: probes may yet come with a library. */
static int gc_attach(struct tracee *tracee, struct error *error)
{
	struct gc_state *state = tracee->session->states[FAMILY_GC];
	struct gc_tracee *gc = tracee->states[FAMILY_GC];

	(void)error;
	gc->attachment = ++state->attachments;
	gc->type_clue = node_exports(tracee, OLD_TRACER_START) ? GC_CLUE_OLD_TYPE : GC_CLUE_TYPE;
	gc->is_hooked = hook_probes(tracee, 0) || hook_functions(tracee);
	return 0;
}

static void gc_on_new_modules(struct tracee *tracee, size_t first)
{
	struct gc_tracee *gc = tracee->states[FAMILY_GC];

	if (!gc->is_hooked)
		gc->is_hooked = hook_probes(tracee, first);
}

static void gc_stop(struct tracee *tracee)
{
	struct gc_tracee *gc = tracee->states[FAMILY_GC];

	gc->has_stopped = true;
}

static void gc_on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	const struct gc_line *line = (const void *)record;

	if (size >= sizeof(*line) && line->kind < GC_KIND_COUNT)
		tracee_add_line(tracee, &line->line, &TEXT_FIELD("kind", kind_names[line->kind]),
				1);
}

static void count_stack(struct tracee *tracee, uint64_t stack_id, uint64_t count)
{
	struct gc_tracee *gc = tracee->states[FAMILY_GC];
	uint32_t stack = tracee_stack(tracee, stack_id);

	if (stack == STACK_FAILED)
		return;
	gc->stacks += count;
	if (stacks_innermost_js(&tracee->session->recording->stacks, stack) != STACK_EMPTY)
		gc->stacks_with_js += count;
}

static void gc_on_tally(struct tracee *tracee, const struct tally_key *key,
			const struct tally *tally)
{
	if (key->type == TALLY_GC_STACK) {
		count_stack(tracee, key->labels[0], tally->count);
	} else if (key->labels[0] < GC_KIND_COUNT) {
		tracee_observe(
			tracee,
			SERIES(METRIC_GC_DURATION, tracee->service, kind_names[key->labels[0]]),
			key, tally);
		tracee_add(tracee,
			   SERIES(METRIC_GC_TIME, tracee->service, tracee->pid_label,
				  tracee_thread_role(tracee, key->labels[1])),
			   to_seconds(tally->sum));
	}
}

static void gc_on_flush(struct tracee *tracee, uint64_t now)
{
	const struct gc_tracee *gc = tracee->states[FAMILY_GC];

	(void)now;
	/* An empty histogram says "no pauses", and an absent one "not measured". */
	if (gc->is_hooked && session_event(tracee->session, EVENT_GC))
		for (enum gc_kind kind = GC_MINOR; kind <= GC_MAJOR; kind++)
			tracee_observe(
				tracee,
				SERIES(METRIC_GC_DURATION, tracee->service, kind_names[kind]),
				&(struct tally_key){}, &(struct tally){});
	if ((gc->has_stopped || gc->stacks >= ENOUGH_STACKS) && gc->stacks_with_js * 2 < gc->stacks)
		tracee_note(tracee,
			    "Most collections had no JavaScript on the stack: V8 starts them "
			    "between callbacks. To see who makes the garbage, use -e alloc.");
}

const struct family gc_family = {
	.id = FAMILY_GC,
	.name = "gc",
	.events = EVENT_BIT(EVENT_GC),
	.assists = EVENT_BIT(EVENT_STALL) | EVENT_BIT(EVENT_ALLOC),
	.hooks = "USDT node:gc__start and gc__done, else uprobes on V8's GC callbacks",
	.drop_reasons = {
		[DROP_GC_NO_MEMORY] = "gc_no_memory",
		[DROP_GC_UNKNOWN_KIND] = "gc_unknown_kind",
	},
	.state_size = sizeof(struct gc_state),
	.tracee_state_size = sizeof(struct gc_tracee),
	.open = gc_open,
	.close = gc_close,
	.attach = gc_attach,
	.stop = gc_stop,
	.on_record = gc_on_record,
	.on_tally = gc_on_tally,
	.on_new_modules = gc_on_new_modules,
	.on_flush = gc_on_flush,
};
