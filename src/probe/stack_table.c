#include "probe/stack_table.h"

#include "base/text.h"

#define GENERATION_NODES 60000
#define GENERATION_IDS 30000

static void generation_init(struct stack_generation *generation)
{
	stacks_init(&generation->stacks);
	generation->ids = TABLE_OF(struct known_stack, id);
}

static void generation_free(struct stack_generation *generation)
{
	stacks_free(&generation->stacks);
	table_free(&generation->ids);
}

static void set_young(struct stack_table *table, struct stack_generation *young)
{
	table->young = young;
	table->old = &table->generations[young == table->generations];
	stack_importer_free(&table->rejuvenator);
	stack_importer_free(&table->exporter);
	table->rejuvenator.from = &table->old->stacks;
	table->rejuvenator.to = &young->stacks;
	table->exporter.from = &young->stacks;
}

void stack_table_init(struct stack_table *table)
{
	*table = (struct stack_table){ 0 };
	array_for_each(generation, table->generations)
		generation_init(generation);
	set_young(table, table->generations);
	kernel_names_init(&table->kernel);
}

void stack_table_free(struct stack_table *table)
{
	array_for_each(generation, table->generations)
		generation_free(generation);
	stack_importer_free(&table->rejuvenator);
	stack_importer_free(&table->exporter);
	vec_free(&table->locations);
	kernel_names_free(&table->kernel);
}

static void age_if_full(struct stack_table *table)
{
	if (table->young->stacks.nodes.count < GENERATION_NODES &&
	    table->young->ids.count < GENERATION_IDS)
		return;
	generation_free(table->old);
	generation_init(table->old);
	set_young(table, table->old);
}

static bool add_user_locations(struct stack_table *table, const struct stack_record *record,
			       struct symbolizer *symbolizer, struct known_stack *known)
{
	struct frame frames[MAX_INLINED_FRAMES];

	table->locations.count = 0;
	symbolizer_catch_up(symbolizer, record->record.time);
	for (size_t index = 0; index < record->user_count; index++) {
		size_t count = symbolizer_name(symbolizer, record, index, frames);

		for (size_t i = 0; i < count; i++) {
			known->unnamed_frames += frames[i].kind == FRAME_UNNAMED;
			if (!vec_push(&table->locations,
				      stacks_add_location(&table->young->stacks, &frames[i])))
				return false;
		}
	}
	return true;
}

static void push_kernel_frames(struct stack_table *table, const struct stack_record *record,
			       struct known_stack *known)
{
	for (size_t i = record->kernel_count; i-- > 0;) {
		/* A return address may be the first byte of the next function. */
		const char *name = kernel_names_find(&table->kernel, record->kernel[i] - (i > 0));

		known->unnamed_frames += !name;
		known->stack = stacks_push(
			&table->young->stacks, known->stack,
			&(struct frame){ .name = name ?: NAME_UNKNOWN, .kind = FRAME_KERNEL });
	}
}

static int remember(struct stack_table *table, const struct known_stack *known)
{
	struct known_stack *entry =
		known->stack == STACK_FAILED ? NULL : table_get(&table->young->ids, &known->id);

	if (!entry)
		return -ENOMEM;
	*entry = *known;
	return 0;
}

int stack_table_learn(struct stack_table *table, const struct stack_record *record,
		      struct symbolizer *symbolizer, struct thread_roles *roles)
{
	struct known_stack known = { .id = record->id };
	char comm[sizeof(record->comm)];
	struct stacks *stacks;

	age_if_full(table);
	stacks = &table->young->stacks;
	if (!add_user_locations(table, record, symbolizer, &known))
		return -ENOMEM;

	if (record->flags & STACK_TRUNCATED)
		known.stack = stacks_push(
			stacks, STACK_EMPTY,
			&(struct frame){ .name = NAME_TRUNCATED, .kind = FRAME_MARKER });
	for (size_t i = table->locations.count; i-- > 0;)
		known.stack = stacks_push_location(stacks, known.stack, table->locations.items[i]);
	text_copy(comm, sizeof(comm), record->comm);
	if (known.stack != STACK_FAILED)
		thread_roles_learn(roles, record->record.tid, comm, stacks, known.stack);
	push_kernel_frames(table, record, &known);
	return remember(table, &known);
}

void stack_table_export_to(struct stack_table *table, struct stacks *stacks)
{
	stack_importer_free(&table->exporter);
	table->exporter.to = stacks;
}

bool stack_table_export(struct stack_table *table, uint64_t id, struct known_stack *exported)
{
	const struct known_stack *young = table_find(&table->young->ids, &id);
	const struct known_stack *found = young ?: table_find(&table->old->ids, &id);

	if (!found)
		return false;
	*exported = *found;
	if (!young) {
		exported->stack = stack_import(&table->rejuvenator, found->stack);
		remember(table, exported);
	}
	exported->stack = stack_import(&table->exporter, exported->stack);
	return true;
}
