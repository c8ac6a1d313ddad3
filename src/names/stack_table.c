#include "names/stack_table.h"

#include <string.h>

#include "base/hash.h"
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
	memset(table->callers, 0, sizeof(table->callers));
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

/* Sets hashes[i] for frame i and all its callers. They expire when a stack's id does. */
static void hash_callers(const struct stack_record *record, uint64_t hashes[MAX_USER_FRAMES])
{
	const uint64_t scope[] = { record->record.time >> STACK_ID_LIFETIME_SHIFT,
				   record->record.tid, record->flags };
	uint64_t hash = hash_bytes(scope, sizeof(scope));

	for (size_t i = record->user_count; i-- > 0;)
		hashes[i] = hash = hash_more(hash, &record->user[i], sizeof(record->user[i]));
}

/* Returns how many frames are left to name. The innermost always is: it is no return address. */
static size_t push_known_callers(struct stack_table *table, const struct stack_record *record,
				 const uint64_t *hashes, struct known_stack *known)
{
	for (size_t i = 1; i < record->user_count; i++) {
		const struct known_callers *callers = &table->callers[hashes[i] % KNOWN_CALLERS];

		if (callers->hash == hashes[i]) {
			known->stack = callers->stack;
			return i;
		}
	}
	if (record->flags & STACK_TRUNCATED)
		known->stack = stacks_push(
			&table->young->stacks, STACK_EMPTY,
			&(struct frame){ .name = NAME_TRUNCATED, .kind = FRAME_MARKER });
	return record->user_count;
}

static void push_user_frames(struct stack_table *table, const struct stack_record *record,
			     struct symbolizer *symbolizer, struct known_stack *known)
{
	struct frame frames[MAX_INLINED_FRAMES];
	uint64_t hashes[MAX_USER_FRAMES];

	hash_callers(record, hashes);
	symbolizer_catch_up(symbolizer, record->record.time);
	for (size_t index = push_known_callers(table, record, hashes, known); index-- > 0;) {
		for (size_t i = symbolizer_name(symbolizer, record, index, frames); i-- > 0;) {
			known->unnamed_frames += frames[i].kind == FRAME_UNNAMED;
			known->stack = stacks_push(&table->young->stacks, known->stack, &frames[i]);
		}
		/* A frame that has no name now may get one next time. */
		if (index && !known->unnamed_frames && known->stack != STACK_FAILED)
			table->callers[hashes[index] % KNOWN_CALLERS] =
				(struct known_callers){ hashes[index], known->stack };
	}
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

/* BPF finds the awaiters last. This moves them to just outside the function that was resumed. */
static const struct stack_record *put_in_order(struct stack_table *table,
					       const struct stack_record *record)
{
	size_t awaiters = record->awaiter_count, inner = record->resumed_count;
	struct raw_frame *to = table->ordered.user;
	size_t outer;

	if (!awaiters || inner + awaiters > record->user_count)
		return record;
	outer = record->user_count - inner - awaiters;
	memcpy(&table->ordered, record, offsetof(struct stack_record, user));
	to = mempcpy(to, record->user, inner * sizeof(*to));
	to = mempcpy(to, record->user + inner + outer, awaiters * sizeof(*to));
	memcpy(to, record->user + inner, outer * sizeof(*to));
	return &table->ordered;
}

int stack_table_learn(struct stack_table *table, const struct stack_record *record,
		      struct symbolizer *symbolizer, struct thread_roles *roles)
{
	struct known_stack known = { record->id, record->route };
	char comm[sizeof(record->comm)];

	age_if_full(table);
	push_user_frames(table, put_in_order(table, record), symbolizer, &known);
	text_copy(comm, sizeof(comm), record->comm);
	if (known.stack != STACK_FAILED)
		thread_roles_learn(roles, record->record.tid, comm, &table->young->stacks,
				   known.stack);
	push_kernel_frames(table, record, &known);
	return remember(table, &known);
}

uint64_t stack_table_route(const struct stack_table *table, uint64_t id)
{
	const struct known_stack *known =
		table_find(&table->young->ids, &id) ?: table_find(&table->old->ids, &id);

	return known ? known->route : 0;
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
