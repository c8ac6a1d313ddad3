/* Packs unwind rules, given by rising address, into the chunks that BPF searches. */
#pragma once

#include "unwind.h"

/* Each chunk of a table in turn. A non-zero result ends the table, and is passed up. */
typedef int (*chunk_sink)(const struct unwind_chunk *chunk, void *context);

struct rows {
	chunk_sink sink;
	void *context;
	int err; /* the first that the sink gave */
	struct unwind_chunk chunk;
	uint32_t rule_count;
	uint64_t address; /* of the last row */
	struct unwind_rule rule;
};

/* `rule` holds from `address` on. One that does not lie past the last row is ignored. */
void rows_add(struct rows *rows, uint64_t address, struct unwind_rule rule);
int rows_finish(struct rows *rows);

/* Stores a distance in bytes as a rule has it. False where it does not fit. */
static inline bool rule_words(int64_t bytes, int16_t *words)
{
	*words = (int16_t)(bytes / 8);
	return *words * 8L == bytes;
}
