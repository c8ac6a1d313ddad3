/*
 * Heaps, handles and lag, read from the process's memory; a census as a heap grows; and why a
 * process ran out of memory. It runs no probe until then, and reads nothing of an idle process.
 */
#include <string.h>

#include "events/memory/censuses.h"
#include "events/memory/gauges.h"
#include "heap_watch.h"
#include "hooks/hooks.h"

#include "memory.skel.h"

#define HOOK_LABEL "heap"
#define OUT_OF_MEMORY_LABEL "uprobe:OOMErrorHandler"
#define OUT_OF_MEMORY_HANDLER "_ZN4node15OOMErrorHandlerEPKc"

struct memory_state {
	struct memory_bpf *skeleton;
	struct censuses censuses;
};

struct memory_tracee {
	struct heaps heaps;
	uint64_t cpu_ns; /* the process's, at the latest look */
	bool needs_polling, has_stopped;
	struct last_census last_census;
	uint32_t full_tid; /* the thread on whose heap V8 gave up, or 0 */
};

static struct memory_state *state_of(const struct session *session)
{
	return session->states[FAMILY_MEMORY];
}

static struct memory_tracee *memory_of(const struct tracee *tracee)
{
	return tracee->states[FAMILY_MEMORY];
}

static int memory_open(struct session *session, struct bpf_object_skeleton **skeleton,
		       struct error *error)
{
	struct memory_state *state = state_of(session);

	state->skeleton = memory_bpf__open_opts(session_open_options(session));
	if (!state->skeleton)
		return fail_no_memory(error);
	bpf_program__set_autoattach(state->skeleton->progs.read_threads, false);
	*skeleton = state->skeleton->skeleton;
	return 0;
}

static void memory_close(struct session *session)
{
	memory_bpf__destroy(state_of(session)->skeleton);
}

static void hook_out_of_memory(struct tracee *tracee)
{
	static const char *const names[] = {
		[HEAP_FULL_BY_VALUE] = OUT_OF_MEMORY_HANDLER "b",
		[HEAP_FULL_BY_REFERENCE] = OUT_OF_MEMORY_HANDLER "RKN2v810OOMDetailsE",
	};
	const struct module *node = symbolizer_node_module(tracee->symbolizer);
	struct hook hook = { state_of(tracee->session)->skeleton->progs.on_out_of_memory,
			     session_event(tracee->session, EVENT_MEMORY), OUT_OF_MEMORY_LABEL };
	struct error why = { "its Node does not export the handler." };
	struct symbol handler;

	for (; hook.cookie < ARRAY_SIZE(names); hook.cookie++)
		if (!binary_find_symbol(node->binary, SYMBOLS_EXPORTED, names[hook.cookie],
					&handler) &&
		    hook_function(tracee, &hook, node, &handler, &why) >= 0)
			return;
	tracee_note(tracee, "If the heap of %u fills up, that will show only as SIGABRT: %s",
		    tracee->pid, why.message);
}

static void hear_stretches(struct tracee *tracee, const char *thread,
			   const struct observations *stretches)
{
	vec_for_each(heap, &memory_of(tracee)->heaps.list)
		if (strcmp((*heap)->thread, thread) == 0)
			lag_add(&(*heap)->lag, stretches);
}

static void explain_end(const struct tracee *tracee, struct end_explanation *end)
{
	const struct memory_tracee *memory = memory_of(tracee);
	const struct heap *heap = heaps_find(&memory->heaps, memory->full_tid);

	end->is_heap_full = memory->full_tid;
	end->heap_limit = heap ? heap->usage.old_limit : 0;
	end->census = memory->last_census.event.name ? &memory->last_census.event : NULL;
}

static int memory_attach(struct tracee *tracee, struct error *error)
{
	struct memory_tracee *memory = memory_of(tracee);
	int err;

	strings_init(&memory->last_census.texts);
	err = heaps_open(&memory->heaps, tracee,
			 state_of(tracee->session)->skeleton->progs.read_threads, error);
	if (err)
		return err;
	tracee_set_hook_up(tracee, session_event(tracee->session, EVENT_MEMORY), HOOK_LABEL, true);
	hook_out_of_memory(tracee);
	tracee->hear_stretches = hear_stretches;
	tracee->explain_end = explain_end;
	return 0;
}

static void memory_detach(struct tracee *tracee)
{
	struct memory_tracee *memory = memory_of(tracee);

	tracee->hear_stretches = NULL;
	tracee->explain_end = NULL;
	censuses_abandon(&state_of(tracee->session)->censuses, tracee);
	heaps_close(&memory->heaps);
	event_free(&memory->last_census.event);
	strings_free(&memory->last_census.texts);
}

static void look(struct tracee *tracee, uint64_t now)
{
	struct memory_tracee *memory = memory_of(tracee);
	bool was_lost = heaps_are_lost(&memory->heaps);

	memory->cpu_ns = tracee->cpu_ns;
	heaps_look(&memory->heaps, tracee, now);
	if (was_lost == heaps_are_lost(&memory->heaps))
		return;
	tracee_set_hook_up(tracee, session_event(tracee->session, EVENT_MEMORY), HOOK_LABEL,
			   was_lost);
	if (!was_lost)
		tracee_warn(
			tracee,
			"a heap of %u is not measured: %s. A newer nodeprof may know this Node.",
			tracee->pid, memory->heaps.failure.message);
}

static void memory_on_flush(struct tracee *tracee, uint64_t now)
{
	struct memory_tracee *memory = memory_of(tracee);

	if (!tracee->has_ended &&
	    (tracee->cpu_ns != memory->cpu_ns || heaps_await_search(&memory->heaps, now)))
		look(tracee, now);
	vec_for_each(each, &memory->heaps.list) {
		struct heap *heap = *each;

		if (!tracee->has_ended)
			heap_update(heap, tracee, now, false);
		memory->needs_polling |= heap_needs_polling(heap);
		gauges_follow(heap, tracee, now);
		if (!memory->has_stopped)
			censuses_consider(&state_of(tracee->session)->censuses, tracee,
					  &memory->heaps, heap, now);
	}
}

static void memory_on_take(struct tracee *tracee, uint64_t now)
{
	struct memory_tracee *memory = memory_of(tracee);

	vec_for_each(heap, &memory->heaps.list)
		if (!tracee->has_ended)
			heap_update(*heap, tracee, now, true);
	gauges_complete(&memory->heaps, tracee, now);
}

static void memory_begin(struct tracee *tracee)
{
	memory_on_flush(tracee, tracee->attached_at);
}

/* A process that has ended is in no take, and findings need its limits. */
static void memory_stop(struct tracee *tracee)
{
	struct memory_tracee *memory = memory_of(tracee);

	memory->has_stopped = true;
	if (tracee->has_ended)
		memory_on_take(tracee, clock_monotonic());
}

static void memory_on_poll(struct tracee *tracee, uint64_t now)
{
	struct censuses *censuses = &state_of(tracee->session)->censuses;
	struct memory_tracee *memory = memory_of(tracee);

	censuses_poll(censuses, tracee, &memory->heaps, &memory->last_census, now);
	if (!memory->needs_polling || tracee->has_ended)
		return;
	memory->needs_polling = false;
	vec_for_each(heap, &memory->heaps.list) {
		if (!heap_needs_polling(*heap))
			continue;
		heap_poll(*heap, tracee, now);
		censuses_consider(censuses, tracee, &memory->heaps, *heap, now);
		memory->needs_polling = true;
	}
}

static void memory_on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	(void)size;
	memory_of(tracee)->full_tid = record->tid;
}

const struct family memory_family = {
	.id = FAMILY_MEMORY,
	.name = "memory",
	.events = EVENT_BIT(EVENT_MEMORY),
	.hooks = "a task iterator and reads of the heap; a uprobe on Node's handler for a full one",
	.state_size = sizeof(struct memory_state),
	.tracee_state_size = sizeof(struct memory_tracee),
	.open = memory_open,
	.close = memory_close,
	.attach = memory_attach,
	.begin = memory_begin,
	.stop = memory_stop,
	.detach = memory_detach,
	.on_record = memory_on_record,
	.on_poll = memory_on_poll,
	.on_flush = memory_on_flush,
	.on_take = memory_on_take,
};
