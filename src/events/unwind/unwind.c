/* Tells the stack walk, for each process, which unwind table applies where. It has no events. */
#include <malloc.h>
#include <string.h>

#include "events/unwind/tables.h"
#include "family/family.h"
#include "names/symbolizer.h"

/* Until Node 20, V8 changes the protection of its code all the time, which looks like loading. */
#define REFRESH_INTERVAL (100 * MILLISECOND)

struct unwound_process {
	size_t module_count; /* it uses the tables of this many */
	uint64_t generation; /* of its modules, when they were last published */
	struct v8_bpf_layout layout;
	uint64_t refreshed_at;
	bool may_have_new_code;
};

static struct unwind_tables *tables_of(const struct tracee *tracee)
{
	return tracee->session->states[FAMILY_UNWIND];
}

static int use_table(struct tracee *tracee, const struct module *module)
{
	int failure, err = unwind_tables_use(tables_of(tracee),
					     session_map(tracee->session, "unwind_chunks"),
					     module->binary, &failure);

	if (!err && failure)
		tracee_warn(tracee, "no unwind table for %s (%s), so stacks through it may be cut.",
			    module->mapping.path,
			    failure == -E2BIG
				    ? "all tables together have reached their limit of 64 MB"
				    : strerror(-failure));
	return err;
}

static uint32_t table_id(const struct tracee *tracee, const struct module *module)
{
	return module ? unwind_tables_id(tables_of(tracee), module->binary) : 0;
}

static void describe_ranges(struct tracee *tracee, struct unwind_process *process)
{
	size_t count;
	const struct code_range *ranges =
		modules_ranges(symbolizer_modules(tracee->symbolizer), &count);

	if (count > MAX_UNWIND_RANGES)
		tracee_warn(tracee,
			    "code lies in more than %d mappings, so some stacks may be cut.",
			    MAX_UNWIND_RANGES);
	for (size_t i = 0; i < MAX_UNWIND_RANGES; i++)
		process->ranges[i].start = UNWIND_UNUSED_RANGE;
	for (size_t i = 0; i < MIN(count, MAX_UNWIND_RANGES); i++)
		process->ranges[i] = (struct unwind_range){
			.start = ranges[i].start,
			.size = MIN(ranges[i].end - ranges[i].start, UINT32_MAX),
			.address = ranges[i].start - ranges[i].bias,
			.table = table_id(tracee, ranges[i].module),
		};
}

static int publish(struct tracee *tracee)
{
	struct unwound_process *state = tracee->states[FAMILY_UNWIND];
	const struct module *node = symbolizer_node_module(tracee->symbolizer);
	struct modules *modules = symbolizer_modules(tracee->symbolizer);
	struct unwind_process process = { .v8 = *symbolizer_bpf_layout(tracee->symbolizer) };
	int err;

	for (; state->module_count < modules_count(modules); state->module_count++) {
		err = use_table(tracee, modules_get(modules, state->module_count));
		if (err)
			return err;
	}
	process.v8_table = table_id(tracee, node);
	process.builtins_address = process.v8.builtins_start - node->bias;
	process.builtins_size = process.v8.builtins_end - process.v8.builtins_start;
	describe_ranges(tracee, &process);
	err = unwind_map_update(session_map(tracee->session, "unwind_processes"), &tracee->pid,
				&process);
	if (err)
		return err;
	state->generation = modules_generation(modules);
	state->layout = process.v8;
	/* Building a table takes megabytes for a moment. */
	malloc_trim(0);
	return 0;
}

static int unwind_open(struct session *session, struct bpf_object_skeleton **skeleton,
		       struct error *error)
{
	(void)skeleton;
	(void)error;
	unwind_tables_init(session->states[FAMILY_UNWIND]);
	return 0;
}

static void unwind_close(struct session *session)
{
	unwind_tables_drop_unused(session->states[FAMILY_UNWIND], NULL);
}

static void unwind_prepare(struct tracee *tracee)
{
	const struct modules *modules = symbolizer_modules(tracee->symbolizer);

	for (size_t i = 0; i < modules_count(modules); i++)
		unwind_tables_prepare(tables_of(tracee), modules_get(modules, i)->binary);
}

static int unwind_attach(struct tracee *tracee, struct error *error)
{
	int err = publish(tracee);

	if (err)
		return fail(error, err, "cannot give the kernel the unwind tables of %u: %s.",
			    tracee->pid, strerror(-err));
	return 0;
}

static void refresh_if_due(struct tracee *tracee, uint64_t now)
{
	struct unwound_process *state = tracee->states[FAMILY_UNWIND];

	if (!state->may_have_new_code || now < state->refreshed_at + REFRESH_INTERVAL)
		return;
	modules_refresh(symbolizer_modules(tracee->symbolizer));
	state->may_have_new_code = false;
	state->refreshed_at = now;
}

static void unwind_on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	struct unwound_process *state = tracee->states[FAMILY_UNWIND];

	(void)size;
	state->may_have_new_code |= record->time >= state->refreshed_at;
	refresh_if_due(tracee, clock_monotonic());
}

/* Whoever reads the mappings again, and whenever V8's layout becomes known, BPF hears of it here.
 */
static void unwind_on_poll(struct tracee *tracee, uint64_t now)
{
	const struct unwound_process *state = tracee->states[FAMILY_UNWIND];
	const struct v8_bpf_layout *layout = symbolizer_bpf_layout(tracee->symbolizer);

	refresh_if_due(tracee, now);
	if (state->generation != modules_generation(symbolizer_modules(tracee->symbolizer)) ||
	    memcmp(&state->layout, layout, sizeof(*layout)) != 0)
		publish(tracee);
}

static void unwind_detach(struct tracee *tracee)
{
	const struct unwound_process *state = tracee->states[FAMILY_UNWIND];
	const struct modules *modules = symbolizer_modules(tracee->symbolizer);

	bpf_map__delete_elem(session_map(tracee->session, "unwind_processes"), &tracee->pid,
			     sizeof(tracee->pid), 0);
	for (size_t i = 0; i < state->module_count; i++)
		unwind_tables_release(tables_of(tracee), modules_get(modules, i)->binary);
	unwind_tables_drop_unused(tables_of(tracee), session_map(tracee->session, "unwind_chunks"));
}

const struct family unwind_family = {
	.id = FAMILY_UNWIND,
	.name = "unwind",
	.events = ALL_EVENTS,
	.drop_reasons = { [DROP_WALKS_BUSY] = "stack_walks_busy",
			  [DROP_AWAITS_TOO_DEEP] = "awaits_too_deep",
			  [DROP_ISOLATE_UNKNOWN] = "awaits_unreachable" },
	.state_size = sizeof(struct unwind_tables),
	.tracee_state_size = sizeof(struct unwound_process),
	.open = unwind_open,
	.close = unwind_close,
	.prepare = unwind_prepare,
	.attach = unwind_attach,
	.detach = unwind_detach,
	.on_record = unwind_on_record,
	.on_poll = unwind_on_poll,
};
