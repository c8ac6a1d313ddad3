#include "sym/symbol_table.h"

#include <elf.h>
#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/macros.h"
#include "sym/address_sort.h"

#define SYMBOLS_PER_READ 1024
#define NAMES_PER_READ (256 * KIB)
#define HASHED_NAME_BYTES 96
#define MAX_ALIASES 16

/* A symbol whose name has yet to be read. */
struct entry {
	uint64_t address;
	uint32_t name, size;
	uint32_t next; /* in its window of the names: an index, or 0 */
	bool is_function;
} __attribute__((packed));

struct entries {
	struct entry *all;
	uint32_t *windows; /* the first entry whose name starts in each NAMES_PER_READ bytes */
};

struct named_function {
	uint64_t start, end;
	char *name;
};

typedef int (*raw_visitor)(const Elf64_Sym *raw, uint32_t index, void *context);
typedef int (*named_visitor)(const struct symbol *symbol, uint32_t index, void *context);

/* Not STT_GNU_IFUNC: that is the address of the code that picks the function. */
static bool is_function(const Elf64_Sym *raw)
{
	return ELF64_ST_TYPE(raw->st_info) == STT_FUNC;
}

static bool is_defined(const struct symbol_table *table, const Elf64_Sym *raw)
{
	return raw->st_shndx != SHN_UNDEF && raw->st_name && raw->st_name < table->names_size &&
	       ELF64_ST_TYPE(raw->st_info) != STT_FILE;
}

static int for_each_raw(const struct symbol_table *table, raw_visitor visit, void *context)
{
	Elf64_Sym block[SYMBOLS_PER_READ];
	int err = 0;

	/* The first entry of every table is a placeholder. */
	for (uint32_t first = 1; first < table->count && !err; first += SYMBOLS_PER_READ) {
		uint32_t count = MIN(SYMBOLS_PER_READ, table->count - first);

		err = file_read_at(table->fd, block, count * sizeof(*block),
				   table->symbols_offset + first * sizeof(*block));
		for (uint32_t i = 0; i < count && !err; i++)
			if (is_defined(table, &block[i]))
				err = visit(&block[i], first + i, context);
	}
	return err;
}

static int add_entry(const Elf64_Sym *raw, uint32_t index, void *context)
{
	struct entries *entries = context;
	uint32_t *window = &entries->windows[raw->st_name / NAMES_PER_READ];

	entries->all[index] =
		(struct entry){ raw->st_value, raw->st_name, MIN(raw->st_size, UINT32_MAX), *window,
				is_function(raw) };
	*window = index;
	return 0;
}

static int visit_window(const struct symbol_table *table, const struct entries *entries,
			size_t window, char *names, named_visitor visit, void *context)
{
	size_t start = window * NAMES_PER_READ;
	size_t size = MIN(NAMES_PER_READ + MAX_SYMBOL_NAME_SIZE, table->names_size - start);
	int err = file_read_at(table->fd, names, size, table->names_offset + start);

	for (uint32_t i = entries->windows[window]; i && !err; i = entries->all[i].next) {
		const struct entry *entry = &entries->all[i];
		size_t at = entry->name - start;
		struct symbol symbol = { names + at, entry->address, entry->size,
					 entry->is_function };

		if (memchr(symbol.name, '\0', MIN(size - at, MAX_SYMBOL_NAME_SIZE)))
			err = visit(&symbol, i, context);
	}
	return err;
}

/* Groups the symbols by where their names lie, so that one small buffer can stream those. */
static int for_each_named(const struct symbol_table *table, named_visitor visit, void *context)
{
	size_t window_count = table->names_size / NAMES_PER_READ + 1;
	struct entries entries = { calloc(table->count + 1, sizeof(*entries.all)),
				   calloc(window_count, sizeof(*entries.windows)) };
	char *names = malloc(NAMES_PER_READ + MAX_SYMBOL_NAME_SIZE);
	int err = -ENOMEM;

	if (entries.all && entries.windows && names)
		err = for_each_raw(table, add_entry, &entries);
	for (size_t window = 0; window < window_count && !err; window++)
		if (entries.windows[window])
			err = visit_window(table, &entries, window, names, visit, context);
	free(names);
	free(entries.windows);
	free(entries.all);
	return err;
}

struct visit {
	int (*call)(const struct symbol *symbol, void *context);
	void *context;
};

static int pass_on(const struct symbol *symbol, uint32_t index, void *context)
{
	const struct visit *visit = context;

	(void)index;
	return visit->call(symbol, visit->context);
}

int symbol_table_for_each(const struct symbol_table *table,
			  int (*visit)(const struct symbol *symbol, void *context), void *context)
{
	return for_each_named(table, pass_on, &(struct visit){ visit, context });
}

static int read_symbol(const struct symbol_table *table, uint32_t index, Elf64_Sym *raw,
		       char name[MAX_SYMBOL_NAME_SIZE])
{
	int err = file_read_at(table->fd, raw, sizeof(*raw),
			       table->symbols_offset + index * sizeof(*raw));
	size_t size;

	if (err || !is_defined(table, raw))
		return err ?: -ENOENT;
	size = MIN(MAX_SYMBOL_NAME_SIZE, table->names_size - raw->st_name);
	err = file_read_at(table->fd, name, size, table->names_offset + raw->st_name);
	return err ?: memchr(name, '\0', size) ? 0 : -ENAMETOOLONG;
}

/* Never 0, which stands for a symbol that has no name or no definition. */
static uint16_t hash_name(const char *name)
{
	size_t length = strlen(name);

	return (uint16_t)(hash_bytes(name, MIN(length, HASHED_NAME_BYTES)) + length) ?: 1;
}

static int note_hash(const struct symbol *symbol, uint32_t index, void *hashes)
{
	((uint16_t *)hashes)[index] = hash_name(symbol->name);
	return 0;
}

static int index_names(struct symbol_table *table)
{
	uint16_t *hashes = calloc(table->count + 1, sizeof(*hashes));
	int err = hashes ? for_each_named(table, note_hash, hashes) : -ENOMEM;

	if (err)
		free(hashes);
	else
		table->name_hashes = hashes;
	return err;
}

int symbol_table_find(struct symbol_table *table, const char *name, struct symbol *symbol)
{
	int err = table->name_hashes ? 0 : index_names(table);
	uint16_t hash = hash_name(name);
	char found[MAX_SYMBOL_NAME_SIZE];
	Elf64_Sym raw;

	if (err)
		return err;
	for (uint32_t i = 1; i < table->count; i++) {
		if (table->name_hashes[i] != hash || read_symbol(table, i, &raw, found) ||
		    strcmp(found, name) != 0)
			continue;
		*symbol = (struct symbol){ name, raw.st_value, raw.st_size, is_function(&raw) };
		return 0;
	}
	return -ENOENT;
}

static int add_function(const Elf64_Sym *raw, uint32_t index, void *context)
{
	struct symbol_table *table = context;

	if (!is_function(raw) || raw->st_value > UINT32_MAX)
		return 0;
	return vec_push(&table->functions, raw->st_value << 32 | index) ? 0 : -ENOMEM;
}

static void index_functions(struct symbol_table *table)
{
	int err = for_each_raw(table, add_function, table)
			  ?: address_sort(table->functions.items, table->functions.count);

	if (err)
		vec_free(&table->functions);
	table->named = TABLE_OF(struct named_function, start);
	table->has_functions = err != -ENOMEM;
}

/* Of several names for one function, people know "read" better than "__libc_read". */
static int obscurity(const Elf64_Sym *raw, const char *name)
{
	return 2 * strspn(name, "_") + (ELF64_ST_BIND(raw->st_info) == STB_LOCAL) +
	       (raw->st_size ? 0 : 100);
}

/* `end` is one past the last of the function's aliases in the index. */
static void name_function(const struct symbol_table *table, size_t end,
			  struct named_function *function)
{
	const uint64_t *functions = table->functions.items;
	char name[MAX_SYMBOL_NAME_SIZE];
	int best = INT32_MAX;
	Elf64_Sym raw;

	for (size_t i = end;
	     i-- && functions[i] >> 32 == function->start && end - i <= MAX_ALIASES;) {
		if (read_symbol(table, (uint32_t)functions[i], &raw, name) ||
		    obscurity(&raw, name) > best)
			continue;
		best = obscurity(&raw, name);
		free(function->name);
		function->name = symbol_demangle(name);
		function->end = function->start + raw.st_size;
		if (!raw.st_size && table->is_complete && end < table->functions.count)
			function->end = functions[end] >> 32;
	}
}

/* How many functions start at or before `address`. */
static size_t count_up_to(struct symbol_table *table, uint64_t address)
{
	size_t low = 0, high;

	if (!table->has_functions)
		index_functions(table);
	for (high = table->functions.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (table->functions.items[middle] >> 32 <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint64_t symbol_table_next_function(struct symbol_table *table, uint64_t address)
{
	size_t index = count_up_to(table, address - 1);

	return index < table->functions.count ? table->functions.items[index] >> 32 : UINT64_MAX;
}

int symbol_table_symbol_at(struct symbol_table *table, uint64_t address, struct symbol *symbol,
			   char name[MAX_SYMBOL_NAME_SIZE])
{
	size_t end = count_up_to(table, address);
	const uint64_t *functions = table->functions.items;
	int err = -ENOENT;
	Elf64_Sym raw;

	/* Of several names for one function, some may have no size. */
	for (size_t i = end;
	     i-- && functions[i] >> 32 == functions[end - 1] >> 32 && end - i <= MAX_ALIASES;) {
		if (read_symbol(table, (uint32_t)functions[i], &raw, name))
			return -ENOENT;
		*symbol = (struct symbol){ name, raw.st_value, raw.st_size, true };
		err = address - raw.st_value < MAX(raw.st_size, 1) ? 0 : -ENOENT;
		if (raw.st_size)
			break;
	}
	return err;
}

const char *symbol_table_function_at(struct symbol_table *table, uint64_t address)
{
	size_t count = count_up_to(table, address);
	struct named_function *function;
	uint64_t start;

	if (!count)
		return NULL;
	start = table->functions.items[count - 1] >> 32;
	function = table_get(&table->named, &start);
	if (function && !function->name)
		name_function(table, count, function);
	return function && address < function->end ? function->name : NULL;
}

void symbol_table_free(struct symbol_table *table)
{
	table_for_each(struct named_function, function, &table->named)
		free(function->name);
	table_free(&table->named);
	vec_free(&table->functions);
	free(table->name_hashes);
	*table = (struct symbol_table){ .fd = -1 };
}
