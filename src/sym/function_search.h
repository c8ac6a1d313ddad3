/* A process's native functions that match "[FILE:]GLOB". */
#pragma once

#include "base/strings.h"
#include "sym/modules.h"

#define MAX_PATTERN 256
#define MAX_NEAR_NAMES 5

struct function_pattern {
	char file[MAX_PATTERN]; /* empty for any */
	char glob[MAX_PATTERN];
};

struct function_match {
	const struct module *module;
	struct symbol symbol;
	const char *name; /* demangled; clones and overloads share it */
};

struct function_matches {
	VEC(struct function_match) all; /* one for each address, by module */
	struct strings texts;
};

void function_pattern_parse(const char *text, struct function_pattern *pattern);
/* FILE is a glob for its path or its name, or the name's stem: "libc" and "c" are libc.so.6. */
bool function_pattern_covers(const struct function_pattern *pattern, const struct module *module);

/*
 * In the modules from index `first` on. The glob is tried on demangled names; and only if none
 * matches on mangled ones, where it would also match the types of parameters. Free the result
 * whatever it returns.
 */
int functions_search(struct modules *modules, size_t first, const struct function_pattern *pattern,
		     struct function_matches *matches);
void function_matches_free(struct function_matches *matches);

/* Writes the names most like the glob as "a, b, c", or "" where none comes close. */
void functions_suggest(struct modules *modules, const struct function_pattern *pattern, char *out,
		       size_t size);
