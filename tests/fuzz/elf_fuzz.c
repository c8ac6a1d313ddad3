/* The input as a library that a target has mapped: its headers, symbols, names and unwind table. */
#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sym/unwind/table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int look_up(const struct symbol *symbol, void *binary)
{
	struct symbol found;

	binary_find_symbol(binary, SYMBOLS_ALL, symbol->name, &found);
	binary_function_at(binary, symbol->address);
	return 0;
}

static int ignore_chunk(const struct unwind_chunk *chunk, void *context)
{
	(void)chunk;
	(void)context;
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", 0);
	struct binary *binary;

	assert(write(fd, data, size) == (ssize_t)size);
	if (binary_open(fd, &binary))
		return 0;
	binary_for_each_symbol(binary, SYMBOLS_ALL, look_up, binary);
	unwind_table_build(binary, ignore_chunk, NULL);
	binary_release(binary);
	return 0;
}
