/* The unwind tables that the kernel holds: one for each binary, however many processes run it. */
#pragma once

#include <bpf/libbpf.h>

#include "base/table.h"
#include "sym/binary.h"
#include "unwind.h"

struct unwind_tables {
	struct table by_binary;
	uint32_t last_id;
};

void unwind_tables_init(struct unwind_tables *tables);

/* Builds a table ahead of its use, which needs no BPF. */
void unwind_tables_prepare(struct unwind_tables *tables, struct binary *binary);
/*
 * Counts one more user, and for the first puts the table in `chunks`. Where that cannot be done,
 * `failure` says why and the table stays empty.
 */
int unwind_tables_use(struct unwind_tables *tables, const struct bpf_map *chunks,
		      struct binary *binary, int *failure);
void unwind_tables_release(struct unwind_tables *tables, const struct binary *binary);
/* `chunks` may be NULL once all users have gone. */
void unwind_tables_drop_unused(struct unwind_tables *tables, const struct bpf_map *chunks);

/* 0 where there is none. */
uint32_t unwind_tables_id(const struct unwind_tables *tables, const struct binary *binary);

/* For a map of large values that allocates as it goes. */
int unwind_map_update(const struct bpf_map *map, const void *key, const void *value);
