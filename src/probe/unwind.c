/* Gives the stack walk its tables, and for each process where they apply. It has no events. */
#include <malloc.h>
#include <string.h>

#include "probe/family.h"
#include "sym/symbolizer.h"
#include "sym/unwind/table.h"

/* The kernel refills a map's free elements in the background, and a burst can outrun it. */
#define UPDATE_TRIES 100

/* Until Node 20, V8 changes the protection of its code all the time, which looks like loading. */
#define REFRESH_INTERVAL (100 * MILLISECOND)

/* Processes that run one binary share its table. */
struct shared_table {
	const struct binary *binary;
	uint32_t id, chunk_count, users;
};

struct unwinder {
	struct table tables;
	uint32_t last_id;
};

struct unwound_process {
	size_t module_count; /* it uses the tables of this many */
	uint64_t generation; /* of its modules, when they were last published */
	struct v8_bpf_layout layout;
	uint64_t refreshed_at;
	bool may_have_new_code;
};

struct upload {
	const struct bpf_map *map;
	struct shared_table *table;
};

static int update(const struct bpf_map *map, const void *key, const void *value)
{
	int err = -ENOMEM;

	for (int i = 0; i < UPDATE_TRIES && err == -ENOMEM; i++)
		err = bpf_map__update_elem(map, key, bpf_map__key_size(map), value,
					   bpf_map__value_size(map), BPF_ANY);
	return err;
}

static int upload_chunk(const struct unwind_chunk *chunk, void *context)
{
	struct upload *upload = context;
	struct unwind_chunk_key key = { upload->table->id, upload->table->chunk_count };
	int err = update(upload->map, &key, chunk);

	upload->table->chunk_count += !err;
	return err;
}

static void delete_chunks(const struct probe *probe, struct shared_table *table)
{
	const struct bpf_map *map = probe_map(probe, "unwind_chunks");

	while (table->chunk_count) {
		struct unwind_chunk_key key = { table->id, --table->chunk_count };

		bpf_map__delete_elem(map, &key, sizeof(key), 0);
	}
}

static struct table *tables_of(const struct tracee *tracee)
{
	struct unwinder *unwinder = tracee->probe->states[FAMILY_UNWIND];

	if (!unwinder->tables.key_size)
		unwinder->tables = TABLE_OF(struct shared_table, binary);
	return &unwinder->tables;
}

static int use_table(struct tracee *tracee, const struct module *module)
{
	struct unwinder *unwinder = tracee->probe->states[FAMILY_UNWIND];
	struct shared_table *table = table_get(tables_of(tracee), &module->binary);
	struct upload upload = { probe_map(tracee->probe, "unwind_chunks"), table };
	int err;

	if (!table)
		return -ENOMEM;
	if (table->users++)
		return 0;
	table->id = ++unwinder->last_id;
	err = unwind_table_build(module->binary, upload_chunk, &upload);
	if (err) {
		delete_chunks(tracee->probe, table);
		tracee_warn(tracee, "no unwind table for %s (%s), so stacks through it may be cut.",
			    module->mapping.path,
			    err == -E2BIG ? "all tables together have reached their limit of 64 MB"
					  : strerror(-err));
	}
	return 0;
}

static uint32_t table_id(const struct tracee *tracee, const struct module *module)
{
	const struct shared_table *table =
		module ? table_find(tables_of(tracee), &module->binary) : NULL;

	return table ? table->id : 0;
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
	err = update(probe_map(tracee->probe, "unwind_processes"), &tracee->pid, &process);
	if (err)
		return err;
	state->generation = modules_generation(modules);
	state->layout = process.v8;
	/* Building a table takes megabytes for a moment. */
	malloc_trim(0);
	return 0;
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
	struct table *tables = tables_of(tracee);

	bpf_map__delete_elem(probe_map(tracee->probe, "unwind_processes"), &tracee->pid,
			     sizeof(tracee->pid), 0);
	for (size_t i = 0; i < state->module_count; i++) {
		struct shared_table *table = table_find(tables, &modules_get(modules, i)->binary);

		if (--table->users)
			continue;
		delete_chunks(tracee->probe, table);
		table_remove(tables, table);
	}
	if (!tables->count)
		table_free(tables);
}

const struct family unwind_family = {
	.id = FAMILY_UNWIND,
	.name = "unwind",
	.events = ALL_EVENTS,
	.drop_reasons = { [DROP_WALKS_BUSY] = "stack_walks_busy" },
	.state_size = sizeof(struct unwinder),
	.tracee_state_size = sizeof(struct unwound_process),
	.attach = unwind_attach,
	.detach = unwind_detach,
	.on_record = unwind_on_record,
	.on_poll = unwind_on_poll,
};
