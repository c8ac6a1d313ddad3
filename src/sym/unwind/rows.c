#include "sym/unwind/rows.h"

#include <string.h>

#define MAX_ROW_DISTANCE (UINT32_MAX >> UNWIND_RULE_BITS)

static bool is_same_rule(const struct unwind_rule *a, const struct unwind_rule *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

int rows_finish(struct rows *rows)
{
	if (rows->chunk.row_count && !rows->err)
		rows->err = rows->sink(&rows->chunk, rows->context);
	rows->chunk.row_count = rows->rule_count = 0;
	return rows->err;
}

static bool has_room(const struct rows *rows, uint64_t address)
{
	return rows->chunk.row_count + 1 + 2 * (rows->rule_count + 1) <= UNWIND_CHUNK_ROWS &&
	       rows->rule_count <= UNWIND_RULE_MASK &&
	       address - rows->chunk.start <= MAX_ROW_DISTANCE;
}

void rows_add(struct rows *rows, uint64_t address, struct unwind_rule rule)
{
	struct unwind_chunk *chunk = &rows->chunk;
	uint32_t number = 0;

	if (is_same_rule(&rule, &rows->rule) || address >= UINT32_MAX ||
	    (chunk->row_count && address <= rows->address))
		return;
	if (!has_room(rows, address))
		rows_finish(rows);
	if (!chunk->row_count)
		chunk->start = address;
	while (number < rows->rule_count && !is_same_rule(&unwind_chunk_rule(chunk, number), &rule))
		number++;
	if (number == rows->rule_count)
		unwind_chunk_rule(chunk, rows->rule_count++) = rule;
	chunk->rows[chunk->row_count++] = (address - chunk->start) << UNWIND_RULE_BITS | number;
	rows->address = address;
	rows->rule = rule;
}
