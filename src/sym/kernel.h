/* Names for kernel addresses. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct kernel_symbols;

int kernel_symbols_load(struct kernel_symbols **symbols, struct error *error);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* NULL where it is in no known function. */
const char *kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address);
