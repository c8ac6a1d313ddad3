/* The v8dbg_* integers that every Node binary exports, for debuggers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"
#include "sym/binary.h"

#define MAX_V8_CONSTANTS 8192

struct v8_constant {
	char name[124]; /* without "v8dbg_" */
	int32_t value;
};

typedef VEC(struct v8_constant) v8_constants;

/* Appends those of `binary`; release them with vec_free(). */
int v8_constants_read(struct binary *binary, v8_constants *constants);

/* A `name` that ends in "__" is a prefix: what follows is a type, which changes between versions.
 */
bool v8_constants_find(const v8_constants *constants, const char *name, int32_t *value);
