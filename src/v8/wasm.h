/* WebAssembly code, which lives outside V8's heap and has no header. */
#pragma once

#include "v8/code.h"

/* Whose names and code lists are kept at once. */
#define MAX_WASM_MODULES 8

struct v8_wasm {
	struct wasm_module *modules[MAX_WASM_MODULES]; /* the last used first */
};

void v8_wasm_free(struct v8_wasm *wasm);

/* The function of `instance` that holds `address`, named, or NULL. */
struct v8_code *v8_wasm_find_code(struct v8_wasm *wasm, struct v8_heap *heap, uint64_t instance,
				  uint64_t address, uint64_t now);
