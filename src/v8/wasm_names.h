/* The names of a WebAssembly module's functions, from its binary form. */
#pragma once

#include "v8/heap.h"

/* V8's own limit. */
#define MAX_WASM_FUNCTIONS 1000000

struct wasm_name {
	uint32_t index;
	uint32_t rank; /* the lowest for an index wins */
	char *text;
};

struct wasm_names {
	uint32_t imported, declared; /* functions, numbered in that order */
	VEC(struct wasm_name) names;
};

/* From the `size` bytes at `address`. False unless they are a module. */
bool wasm_names_read(struct v8_heap *heap, uint64_t address, uint64_t size,
		     struct wasm_names *names);
void wasm_names_free(struct wasm_names *names);

/* From the name section, else as exported, else "wasm-function[INDEX]". The caller frees it. */
char *wasm_function_name(const struct wasm_names *names, uint32_t index);
