#include "sym/call_ends.h"

#include <errno.h>

struct search {
	struct modules *modules;
	struct memory *memory;
	uint64_t entry;
	struct call_ends *ends;
};

/* Where a jump goes. */
struct destination {
	const struct module *module;
	uint64_t address;
	struct symbol function; /* that holds it */
	char name[MAX_SYMBOL_NAME_SIZE];
};

static bool find_function(struct destination *to)
{
	return !binary_symbol_at(to->module->binary, to->address, &to->function, to->name);
}

/* An import that has never been called may not be bound yet, and then leads to no function. */
static bool follow_pointer(const struct search *search, uint64_t pointer, struct destination *to)
{
	const struct code_range *range;
	uint64_t address;

	if (memory_read(search->memory, pointer + to->module->bias, &address, sizeof(address)))
		return false;
	range = modules_range_at(search->modules, address);
	if (!range || !range->module || !range->module->mapping.inode)
		return false;
	to->module = range->module;
	to->address = address - range->bias;
	return find_function(to);
}

static bool find_destination(const struct search *search, const struct module *module,
			     const struct exit *exit, struct destination *to)
{
	uint64_t pointer;

	to->module = module;
	to->address = exit->target;
	if (exit->kind == EXIT_POINTER_JUMP)
		return follow_pointer(search, exit->target, to);
	if (exit->kind != EXIT_JUMP)
		return false;
	if (find_function(to))
		return true;
	pointer = stub_pointer(module->binary, exit->target);
	return pointer && follow_pointer(search, pointer, to);
}

/* The room for it is reserved. Returns NULL where its code cannot be decoded. */
static struct call_part *add_part(struct call_ends *ends, const struct module *module,
				  const struct symbol *function, bool is_callee)
{
	struct call_part *part = &ends->parts.items[ends->parts.count];

	*part = (struct call_part){ module, function->address, is_callee };
	if (exits_find(module->binary, function, &part->exits))
		return NULL;
	ends->parts.count++;
	return part;
}

static const struct call_part *part_at(struct call_ends *ends, const struct call_part *from,
				       const struct destination *to)
{
	vec_for_each(part, &ends->parts)
		if (part->module == to->module && part->address == to->function.address)
			return part;
	if (ends->parts.count == MAX_CALL_PARTS)
		return NULL;
	return add_part(ends, to->module, &to->function,
			from->is_callee || symbol_is_called(to->name));
}

static enum func_end classify(const struct search *search, const struct call_part *from,
			      const struct exit *exit)
{
	const struct call_part *first = search->ends->parts.items, *next;
	struct destination to;

	if (exit->kind == EXIT_UNPROBEABLE)
		return FUNC_NO_END;
	if (exit->kind == EXIT_RETURN)
		return from->is_callee ? FUNC_CALLEE_RETURN : FUNC_RETURN;
	if (exit->kind == EXIT_RESTART)
		return from == first ? FUNC_RESTART : FUNC_NO_END;
	if (!find_destination(search, from->module, exit, &to))
		return FUNC_UNFOLLOWED_JUMP;
	next = part_at(search->ends, from, &to);
	if (!next)
		return FUNC_UNFOLLOWED_JUMP;
	if (from->is_callee)
		return FUNC_NO_END;
	if (next == first && to.address <= search->entry)
		return FUNC_RESTART;
	return next->is_callee ? FUNC_TAIL_CALL : FUNC_NO_END;
}

/* Leaves out the jumps whose hooks would change nothing. `kinds` has a bit for each kind found. */
static void drop_idle_ends(struct call_ends *ends, uint32_t kinds)
{
	bool has_callee_return = kinds & 1U << FUNC_CALLEE_RETURN;
	bool needs_jumps = has_callee_return || kinds & 1U << FUNC_RESTART;

	ends->has_return = has_callee_return || kinds & 1U << FUNC_RETURN;
	vec_for_each(part, &ends->parts) {
		size_t kept = 0;

		for (size_t i = 0; i < part->end_count && ends->has_return; i++)
			if (part->is_callee ? has_callee_return
					    : needs_jumps || part->ends[i].kind == FUNC_RETURN)
				part->ends[kept++] = part->ends[i];
		part->end_count = kept;
	}
}

int call_ends_find(struct modules *modules, struct memory *memory, const struct module *module,
		   const struct symbol *function, uint64_t entry, struct call_ends *ends)
{
	struct search search = { modules, memory, entry, ends };
	uint32_t kinds = 0;

	*ends = (struct call_ends){};
	if (!vec_reserve(&ends->parts, MAX_CALL_PARTS))
		return -ENOMEM;
	/* The function is a part even where its exits are not known. */
	add_part(ends, module, function, false);
	ends->parts.count = 1;

	for (size_t index = 0; index < ends->parts.count; index++) {
		struct call_part *part = &ends->parts.items[index];

		for (size_t i = 0; i < part->exits.count; i++) {
			const struct exit *exit = &part->exits.all[i];
			struct call_end end = { exit->address, classify(&search, part, exit) };

			kinds |= 1U << end.kind;
			if (end.kind != FUNC_NO_END)
				part->ends[part->end_count++] = end;
		}
	}
	drop_idle_ends(ends, kinds);
	return 0;
}

void call_ends_free(struct call_ends *ends)
{
	vec_free(&ends->parts);
}
