#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/vec.h"

#define MAX_ENTRIES (1U << 30)

static uint64_t hash_of(const struct table *table, const void *key)
{
	return hash_bytes(key, table->key_size);
}

/* The low bits of a slot hold an index, and those of a hash choose a slot. */
static uint32_t low_bits(const struct table *table, uint64_t word)
{
	return word & (table->slot_count - 1);
}

static uint32_t tag_of(const struct table *table, uint32_t word)
{
	return word - low_bits(table, word);
}

static void *entry_in(const struct table *table, uint32_t slot)
{
	return slot ? table_at(table, low_bits(table, slot) - 1) : NULL;
}

/* The slot that holds `key`, or the free one where it belongs. */
static uint32_t *find_slot(const struct table *table, const void *key, uint64_t hash)
{
	for (uint32_t at = hash;; at++) {
		uint32_t *slot = &table->slots[low_bits(table, at)];

		if (!*slot || (tag_of(table, *slot) == tag_of(table, hash >> 32) &&
			       !memcmp(entry_in(table, *slot), key, table->key_size)))
			return slot;
	}
}

/* Makes the key of the entry at `index` lead there. */
static void point_to(struct table *table, uint32_t index, uint64_t hash)
{
	*find_slot(table, table_at(table, index), hash) = tag_of(table, hash >> 32) | (index + 1);
}

static bool make_room_for_one(struct table *table)
{
	uint32_t slot_count = table->slot_count ? table->slot_count * 2 : 16;
	uint32_t *slots;

	if (table->count >= MAX_ENTRIES)
		return false;
	if (table->count == table->capacity)
		table->entries = vec_grown(table->entries, &table->capacity, table->count + 1,
					   table->entry_size);
	if (table->count == table->capacity)
		return false;
	if (table->count < table->slot_count / 8 * 5)
		return true;

	slots = calloc(slot_count, sizeof(*slots));
	if (!slots)
		return false;
	free(table->slots);
	table->slots = slots;
	table->slot_count = slot_count;
	for (uint32_t i = 0; i < table->count; i++)
		point_to(table, i, hash_of(table, table_at(table, i)));
	return true;
}

void *table_find(const struct table *table, const void *key)
{
	return table->count ? entry_in(table, *find_slot(table, key, hash_of(table, key))) : NULL;
}

void *table_get(struct table *table, const void *key)
{
	uint64_t hash = hash_of(table, key);
	void *entry = table->count ? entry_in(table, *find_slot(table, key, hash)) : NULL;

	if (entry || !make_room_for_one(table))
		return entry;
	entry = table_at(table, table->count);
	memset(entry, 0, table->entry_size);
	memcpy(entry, key, table->key_size);
	point_to(table, table->count++, hash);
	return entry;
}

/* Moves back the entries that were pushed past `hole`, so that no search ends early. */
static void close_hole(struct table *table, uint32_t hole)
{
	uint32_t mask = table->slot_count - 1;

	for (uint32_t at = (hole + 1) & mask; table->slots[at]; at = (at + 1) & mask) {
		uint32_t home = hash_of(table, entry_in(table, table->slots[at]));

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			table->slots[hole] = table->slots[at];
			hole = at;
		}
	}
	table->slots[hole] = 0;
}

void table_remove(struct table *table, void *entry)
{
	void *last = table_at(table, table->count - 1);

	close_hole(table, find_slot(table, entry, hash_of(table, entry)) - table->slots);
	if (entry != last) {
		memcpy(entry, last, table->entry_size);
		point_to(table, table_index(table, entry), hash_of(table, entry));
	}
	table->count--;
}

void table_free(struct table *table)
{
	free(table->slots);
	free(table->entries);
	*table = (struct table){ .key_size = table->key_size, .entry_size = table->entry_size };
}
