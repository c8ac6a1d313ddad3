#include "sym/kernel.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/vec.h"
#include "target/access.h"

/* kallsyms gives no sizes. An address further than this from a symbol is in code loaded since. */
#define MAX_FUNCTION_SIZE (128 * KIB)

struct kernel_symbol {
	uint64_t address;
	uint32_t name; /* an offset into names */
} __attribute__((packed));

struct kernel_symbols {
	VEC(struct kernel_symbol) all;
	VEC(char) names;
};

/* "ADDRESS TYPE NAME\t[MODULE]" */
static bool add_line(struct kernel_symbols *symbols, const char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);
	size_t length;

	if (!address || strlen(rest) < 4 || !strchr("tTwW", rest[1]) ||
	    !strncmp(rest + 3, "__pfx_", 6))
		return true;
	/* A compiler's clone, such as foo.isra.0, is the same function. */
	length = strcspn(rest + 3, ".\t\n");
	if (!vec_reserve(&symbols->names, symbols->names.count + length + 1) ||
	    !vec_push(&symbols->all, (struct kernel_symbol){ address, symbols->names.count }))
		return false;
	memcpy(symbols->names.items + symbols->names.count, rest + 3, length);
	symbols->names.count += length;
	symbols->names.items[symbols->names.count++] = '\0';
	return true;
}

static int compare_symbols(const void *a, const void *b)
{
	return COMPARE(((const struct kernel_symbol *)a)->address,
		       ((const struct kernel_symbol *)b)->address);
}

static int read_symbols(struct kernel_symbols *symbols)
{
	int fd = access_open(&(struct access_request){ .kind = ACCESS_KERNEL_SYMBOLS });
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char line[1024];
	int err = 0;

	if (fd < 0)
		return fd;
	if (!file) {
		close(fd);
		return -ENOMEM;
	}
	while (!err && fgets(line, sizeof(line), file))
		err = add_line(symbols, line) ? 0 : -ENOMEM;
	fclose(file);
	vec_sort(&symbols->all, compare_symbols);
	return err ?: symbols->all.count ? 0 : -EACCES;
}

int kernel_symbols_load(struct kernel_symbols **loaded, struct error *error)
{
	struct kernel_symbols *symbols = calloc(1, sizeof(*symbols));
	int err = symbols ? read_symbols(symbols) : -ENOMEM;

	if (!err) {
		*loaded = symbols;
		return 0;
	}
	kernel_symbols_free(symbols);
	return fail(
		error, err,
		"kernel frames stay unnamed: /proc/kallsyms gave no addresses (%s). They need CAP_SYSLOG, and kernel.kptr_restrict below 2.",
		strerror(-err));
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	vec_free(&symbols->all);
	vec_free(&symbols->names);
	free(symbols);
}

const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address)
{
	size_t low = 0, high = symbols->all.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbols->all.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || address - symbols->all.items[low - 1].address > MAX_FUNCTION_SIZE)
		return NULL;
	return symbols->names.items + symbols->all.items[low - 1].name;
}
