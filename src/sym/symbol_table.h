/*
 * One ELF symbol table. Node's has 170,000 entries and 19 MB of names, so it stays in its file:
 * only two small indexes are kept, each made when it is first needed.
 */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "sym/symbol.h"

#define MAX_SYMBOLS (4U << 20)
#define MAX_SYMBOL_NAMES_SIZE (512U << 20)

struct symbol_table {
	int fd; /* borrowed */
	uint32_t count, names_size;
	uint64_t symbols_offset, names_offset;
	bool is_complete; /* it lists every function, so one with no size ends at the next */

	uint16_t *name_hashes;	 /* of each symbol */
	VEC(uint64_t) functions; /* address << 32 | index, sorted */
	bool has_functions;
	struct table named; /* the functions that were asked for */
};

void symbol_table_free(struct symbol_table *table);

/* As their namesakes in binary.h. */
int symbol_table_for_each(const struct symbol_table *table,
			  int (*visit)(const struct symbol *symbol, void *context), void *context);
int symbol_table_find(struct symbol_table *table, const char *name, struct symbol *symbol);
int symbol_table_symbol_at(struct symbol_table *table, uint64_t address, struct symbol *symbol,
			   char name[MAX_SYMBOL_NAME_SIZE]);
const char *symbol_table_function_at(struct symbol_table *table, uint64_t address);
uint64_t symbol_table_next_function(struct symbol_table *table, uint64_t address);
