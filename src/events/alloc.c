/* Who allocates on the JavaScript heap, in bytes. bpf/alloc.bpf.c says how it is sampled. */
#include "alloc.h"
#include "hooks/hooks.h"

#include "alloc.skel.h"

#define V8_INTERNAL "_ZN2v88internal"
#define LARGE_PAGE V8_INTERNAL "15MemoryAllocator17AllocateLargePageE"
#define MAX_SPELLINGS 4

struct alloc_state {
	struct alloc_bpf *skeleton;
};

/* One of V8's spaces, and the function that hands out its memory, in each generation of V8. */
struct space {
	const char *label, *contents;
	struct spelling {
		const char *function;
		enum alloc_measure measure;
	} spellings[MAX_SPELLINGS];
};

/* clang-format off */
static const struct space spaces[] = {
	{ "uprobe:young", "new objects", {
		{ V8_INTERNAL "8NewSpace26UpdateLinearAllocationAreaEm", ALLOC_YOUNG_PAGE },
		{ V8_INTERNAL "17SemiSpaceNewSpace26UpdateLinearAllocationAreaEm", ALLOC_YOUNG_PAGE },
		{ V8_INTERNAL "9SemiSpace27AddRangeToActiveSystemPagesEmm", ALLOC_RANGE_FROM_2 },
	} },
	{ "uprobe:old", "objects made in the old generation", {
		{ V8_INTERNAL "10PagedSpace14SetTopAndLimitEmm", ALLOC_RANGE_FROM_2 },
		{ V8_INTERNAL "14PagedSpaceBase14SetTopAndLimitEmmm", ALLOC_RANGE_FROM_2 },
		{ V8_INTERNAL "14PagedSpaceBase27AddRangeToActiveSystemPagesEPNS0_12PageMetadataEmm",
		  ALLOC_RANGE_FROM_3 },
		{ V8_INTERNAL "14PagedSpaceBase27AddRangeToActiveSystemPagesEPNS0_10NormalPageEmm",
		  ALLOC_RANGE_FROM_3 },
	} },
	{ "uprobe:large", "large objects", {
		{ LARGE_PAGE "mPNS0_16LargeObjectSpaceENS0_13ExecutabilityE", ALLOC_SIZE_IN_2 },
		{ LARGE_PAGE "PNS0_16LargeObjectSpaceEmNS0_13ExecutabilityE", ALLOC_SIZE_IN_3 },
		{ LARGE_PAGE "PNS0_16LargeObjectSpaceEmNS0_13ExecutabilityENS0_14AllocationHintE",
		  ALLOC_SIZE_IN_3 },
	} },
};
/* clang-format on */

static int alloc_open(struct session *session, struct bpf_object_skeleton **skeleton,
		      struct error *error)
{
	struct alloc_state *state = session->states[FAMILY_ALLOC];

	state->skeleton = alloc_bpf__open_opts(session_open_options(session));
	if (!state->skeleton)
		return fail_no_memory(error);
	state->skeleton->rodata->alloc_event = session_event_config(session, EVENT_ALLOC);
	*skeleton = state->skeleton->skeleton;
	return 0;
}

static void alloc_close(struct session *session)
{
	struct alloc_state *state = session->states[FAMILY_ALLOC];

	alloc_bpf__destroy(state->skeleton);
}

static int hook_space(struct tracee *tracee, const struct space *space, struct error *error)
{
	const struct alloc_state *state = tracee->session->states[FAMILY_ALLOC];
	struct hook hook = {
		.program = state->skeleton->progs.on_allocation,
		.event = session_event(tracee->session, EVENT_ALLOC),
		.label = space->label,
	};

	array_for_each(spelling, space->spellings) {
		int result;

		if (!spelling->function)
			break;
		hook.cookie = spelling->measure;
		result = hook_function_named(tracee, &hook, spelling->function, error);
		if (result != -ENOENT)
			return MIN(result, 0);
	}
	tracee_set_hook_up(tracee, hook.event, hook.label, false);
	return fail(error, -ENOENT,
		    "alloc cannot see %s in %u: its Node binary lacks the symbols of that "
		    "allocator. Install its debug file, or use an unstripped build.",
		    space->contents, tracee->pid);
}

/* Nearly all is allocated in the first space, so a profile without that would mislead. */
static int alloc_attach(struct tracee *tracee, struct error *error)
{
	int result = hook_space(tracee, &spaces[0], error);
	struct error cause;

	for (size_t i = 1; !result && i < ARRAY_SIZE(spaces); i++)
		if (hook_space(tracee, &spaces[i], &cause))
			tracee_warn(tracee, "%s", cause.message);
	return result;
}

static void alloc_on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	const struct alloc_line *sample = (const void *)record;

	if (size >= sizeof(*sample))
		tracee_add_line(tracee, &sample->line, &INTEGER_FIELD("bytes", sample->bytes), 1);
}

const struct family alloc_family = {
	.id = FAMILY_ALLOC,
	.name = "alloc",
	.events = EVENT_BIT(EVENT_ALLOC),
	.hooks = "uprobes where V8 hands out an allocation buffer or a large object",
	.drop_reasons = { [DROP_ALLOC_NO_MEMORY] = "alloc_no_memory" },
	.state_size = sizeof(struct alloc_state),
	.open = alloc_open,
	.close = alloc_close,
	.attach = alloc_attach,
	.on_record = alloc_on_record,
};
