/*
 * The parsed source maps that are in use, so that the workers of a cluster and the replicas of a
 * pod hold one between them. Each process still has its own files opened and read under its own
 * rights, and shares only what was parsed from the same bytes of the same files. One thread at a
 * time may use these.
 */
#pragma once

#include "sym/source_map_table.h"

/* Of all parsed maps together. */
#define MAX_SOURCE_MAP_MEMORY (512 * MIB)

/* NULL where none is in use. Otherwise it is the caller's to close. */
struct source_map *source_map_borrow(const struct source_map_origin *origin);
/* Offers a new map to others, until its last user closes it. -ENOBUFS past the limit, or -ENOMEM.
 */
int source_map_share(struct source_map *map, const struct source_map_origin *origin);
/* Frees it, unless others still use it. Accepts NULL. */
void source_map_close(struct source_map *map);
