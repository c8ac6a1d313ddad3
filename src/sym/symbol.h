/* One ELF symbol. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A longer name is as if it were not there. */
#define MAX_SYMBOL_NAME_SIZE 4096

struct symbol {
	const char *name; /* mangled; valid only during the visit */
	uint64_t address, size;
	bool is_function;
};

/* As frames show it: "node::Start", with no parameters or clone suffix. The caller frees it. */
char *symbol_demangle(const char *name);
