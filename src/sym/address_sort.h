#pragma once

#include <stddef.h>
#include <stdint.h>

/* Sorts by the upper 32 bits, stably. For Node's 130,000 functions, qsort() would delay attach. */
int address_sort(uint64_t *items, size_t count);
