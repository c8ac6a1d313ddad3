/* JavaScript names from the file that Node appends to under --perf-basic-prof. */
#pragma once

#include "base/error.h"
#include "model/frame.h"
#include "target/target.h"

/* Pieces of code alive at once. The file itself may be of any size. */
#define MAX_PERF_MAP_ENTRIES 2000000

struct perf_map;

/* Finds the target's map. `error` says why there is none to trust, and what would help. */
int perf_map_open(const struct target *target, struct perf_map **map, struct error *error);
/* Takes `fd`, whatever the result, and reads nothing yet. */
int perf_map_from_fd(int fd, struct perf_map **map);
void perf_map_close(struct perf_map *map);

/* Reads the whole lines added since the last call. A failure deserves a warning; the map stays
 * usable. */
int perf_map_catch_up(struct perf_map *map, struct error *error);

/*
 * The code that was at `address` at the monotonic time `when`. False where there was none, or where
 * the address changed hands so close to then that it could be either. The texts hold until the next
 * call.
 */
bool perf_map_find(struct perf_map *map, uint64_t address, uint64_t when, struct frame *frame);
