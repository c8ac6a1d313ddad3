/*
 * An ELF file. Processes that map the same file share one. Addresses here are the file's own
 * virtual addresses: add a module's bias for those of a process.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "sym/symbol.h"

struct binary;

enum symbol_scope {
	SYMBOLS_EXPORTED, /* .dynsym only: quick */
	SYMBOLS_ALL,	  /* .symtab and the debug file too */
};

#define MAX_BUILD_ID_SIZE 64
#define MAX_SECTION_SIZE (256UL << 20)

/* A part of the file that is loaded. */
struct segment {
	uint64_t address, offset, size;
	bool is_executable;
};

/* Takes `fd`, whatever the result. -ENOEXEC unless it is 64-bit ELF. */
int binary_open(int fd, struct binary **binary);
/* The kernel's, which is the same in every 64-bit process. */
int binary_open_vdso(struct binary **binary);
/* Returns `binary`, which then needs one more release. */
struct binary *binary_retain(struct binary *binary);
void binary_release(struct binary *binary);
int binary_fd(const struct binary *binary);
/* In hexadecimal, or "". */
const char *binary_build_id(const struct binary *binary);
const struct segment *binary_segments(const struct binary *binary, size_t *count);

/* Whether it has more symbols than those it exports: its own, or a debug file's. */
bool binary_has_all_symbols(const struct binary *binary);
/* Takes `fd`, whatever the result. -ESTALE where that file is from another build. */
int binary_add_debug_file(struct binary *binary, int fd);

/* Visits each defined symbol, in no order, until `visit` returns non-zero, and returns that. */
int binary_for_each_symbol(struct binary *binary, enum symbol_scope scope,
			   int (*visit)(const struct symbol *symbol, void *context), void *context);
/* By exact mangled name; -ENOENT where there is none. The result's name is `name`. */
int binary_find_symbol(struct binary *binary, enum symbol_scope scope, const char *name,
		       struct symbol *symbol);
/* The function that holds `address` by its own size, or -ENOENT. The result's name is `name`. */
int binary_symbol_at(struct binary *binary, uint64_t address, struct symbol *symbol,
		     char name[MAX_SYMBOL_NAME_SIZE]);
/* The demangled name of the function that holds `address`, or NULL. Valid as long as the binary. */
const char *binary_function_at(struct binary *binary, uint64_t address);
/* Where the first function at or after `address` starts, or UINT64_MAX. */
uint64_t binary_next_function(struct binary *binary, uint64_t address);

int binary_read(const struct binary *binary, uint64_t address, void *out, size_t size);
bool binary_address_to_offset(const struct binary *binary, uint64_t address, uint64_t *offset);
/* The caller frees `*data`. `address` gets the section's own, and may be NULL; so may `data`. */
int binary_read_section(const struct binary *binary, const char *name, void **data, size_t *size,
			uint64_t *address);
