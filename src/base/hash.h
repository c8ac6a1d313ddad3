#pragma once

#include <stddef.h>
#include <stdint.h>

/* Seeded anew in each run, so that a target cannot choose names that collide. Never store it. */
uint64_t hash_bytes(const void *bytes, size_t size);
/* Goes on from a result of either function. */
uint64_t hash_more(uint64_t hash, const void *bytes, size_t size);
