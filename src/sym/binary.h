/*
 * An ELF file. Processes that map the same file share one. Addresses here are the file's own
 * virtual addresses: add a module's bias for those of a process.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct binary;

struct symbol {
	const char *name; /* mangled; valid only during the visit */
	uint64_t address, size;
	bool is_function;
};

enum symbol_scope {
	SYMBOLS_EXPORTED, /* .dynsym only: quick */
	SYMBOLS_ALL,	  /* .symtab and the debug file too */
};

/* Takes `fd`, whatever the result. */
int binary_open(int fd, struct binary **binary);
void binary_release(struct binary *binary);
int binary_fd(const struct binary *binary);

/* Visits each defined symbol until `visit` returns non-zero, and returns that. */
int binary_for_each_symbol(struct binary *binary, enum symbol_scope scope,
			   int (*visit)(const struct symbol *symbol, void *context), void *context);
/* By exact mangled name; -ENOENT where there is none. The result's name is `name`. */
int binary_find_symbol(struct binary *binary, enum symbol_scope scope, const char *name,
		       struct symbol *symbol);
/* The demangled name of the function that holds `address`, or NULL. Valid as long as the binary. */
const char *binary_function_at(struct binary *binary, uint64_t address);

int binary_read(const struct binary *binary, uint64_t address, void *out, size_t size);
bool binary_address_to_offset(const struct binary *binary, uint64_t address, uint64_t *offset);
/* The caller frees `*data`. `address` gets the section's own, and may be NULL; so may `data`. */
int binary_read_section(const struct binary *binary, const char *name, void **data, size_t *size,
			uint64_t *address);

/* As frames show it: "node::Start", with no parameters or clone suffix. The caller frees it. */
char *symbol_demangle(const char *name);
