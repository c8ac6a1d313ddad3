/* From an address to its unwind rule. src/events/unwind/unwind.c fills these maps. */
#pragma once

#include "lib/core.bpf.h"
#include "unwind.h"

#define RULE_CACHE_BITS 12
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_UNWIND_CHUNKS);
	__type(key, struct unwind_chunk_key);
	__type(value, struct unwind_chunk);
} unwind_chunks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_UNWIND_PROCESSES);
	__type(key, uint32_t);
	__type(value, struct unwind_process);
} unwind_processes SEC(".maps");

/* No lock: an entry that two CPUs have torn fails its check. Tables never change. */
struct cached_rule {
	uint64_t key_xor_rule, rule;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << RULE_CACHE_BITS);
	__type(key, uint32_t);
	__type(value, struct cached_rule);
} unwind_cache SEC(".maps");

union packed_rule {
	struct unwind_rule rule;
	uint64_t bits;
};

enum code_kind {
	CODE_NATIVE,
	CODE_BUILTIN,
	CODE_GENERATED,	     /* in no file */
	CODE_MICROTASK_LOOP, /* the one builtin that runs them */
};

/*
 * `step` if a <= b, else 0, for values under 2^63. A binary search that branched would have the
 * verifier follow every path through it.
 */
static __always_inline uint64_t step_if_at_most(uint64_t step, uint64_t a, uint64_t b)
{
	uint64_t sign = a - b - 1;

	barrier_var(sign);
	sign >>= 63;
	barrier_var(sign);
	return sign * step;
}

GLOBAL_FUNCTION uint32_t unwind_chunk_start(uint32_t table, uint32_t index)
{
	struct unwind_chunk_key key = { table, index };
	const struct unwind_chunk *chunk = bpf_map_lookup_elem(&unwind_chunks, &key);

	return chunk ? chunk->start : UINT32_MAX;
}

/* Returns a packed_rule. */
GLOBAL_FUNCTION uint64_t unwind_search(uint32_t table, uint32_t address)
{
	struct unwind_chunk_key key = { table, 0 };
	const struct unwind_chunk *chunk;
	uint64_t index = 0, last_row;

	for (uint32_t step = MAX_UNWIND_CHUNKS / 2; step; step /= 2)
		key.index +=
			step_if_at_most(step, unwind_chunk_start(table, key.index + step), address);
	chunk = bpf_map_lookup_elem(&unwind_chunks, &key);
	if (!chunk || address < chunk->start)
		return 0;
	last_row = (uint64_t)(address - chunk->start) << UNWIND_RULE_BITS | UNWIND_RULE_MASK;
	for (uint32_t step = 512; step; step /= 2) {
		uint64_t next = index + step_if_at_most(step, index + step + 1, chunk->row_count);

		barrier_var(next);
		if (next >= UNWIND_CHUNK_ROWS)
			return 0;
		index += step_if_at_most(next - index, chunk->rows[next], last_row) & step;
	}
	barrier_var(index);
	if (index >= UNWIND_CHUNK_ROWS)
		return 0;
	return *(const uint64_t *)&unwind_chunk_rule(chunk, chunk->rows[index]);
}

static __always_inline uint64_t cached_search(uint32_t table, uint32_t address)
{
	uint64_t key = (uint64_t)table << 32 | address, rule;
	uint32_t index = key * GOLDEN_RATIO >> (64 - RULE_CACHE_BITS);
	struct cached_rule *cached = bpf_map_lookup_elem(&unwind_cache, &index);

	if (!cached)
		return 0;
	rule = READ_ONCE(cached->rule);
	if ((READ_ONCE(cached->key_xor_rule) ^ rule) == key)
		return rule;
	rule = unwind_search(table, address);
	*cached = (struct cached_rule){ key ^ rule, rule };
	return rule;
}

/* Returns the code_kind at `pc`. */
GLOBAL_FUNCTION int unwind_locate(const struct unwind_process *process, uint64_t pc,
				  union packed_rule *found)
{
	const struct unwind_range *range;
	uint64_t index = 0;
	uint32_t address;

	if (!process || !found)
		return CODE_NATIVE;
	found->bits = 0;
#pragma unroll
	for (uint32_t step = MAX_UNWIND_RANGES / 2; step; step /= 2)
		index += step_if_at_most(step, process->ranges[index + step].start, pc);
	range = &process->ranges[index];
	if (pc - range->start >= range->size)
		return CODE_GENERATED;
	address = pc - range->start + range->address;
	found->bits = cached_search(range->table, address);
	if (range->table != process->v8_table)
		return CODE_NATIVE;
	if (address - process->v8.awaits.loop_address < process->v8.awaits.loop_size)
		return CODE_MICROTASK_LOOP;
	if (!process->builtins_size)
		return found->rule.is_inferred && found->rule.kind != UNWIND_OUTERMOST
			       ? CODE_BUILTIN
			       : CODE_NATIVE;
	return address - process->builtins_address < process->builtins_size ? CODE_BUILTIN
									    : CODE_NATIVE;
}
