#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/vec.h"

#define MAX_ENTRIES (1U << 30)

static uint32_t home_slot(const struct table *table, const void *key)
{
	return hash_bytes(key, table->key_size) & (table->slot_count - 1);
}

/* The slot that holds `key`, or the free one where it belongs. */
static uint32_t *find_slot(const struct table *table, const void *key)
{
	uint32_t at = home_slot(table, key);

	while (table->slots[at] &&
	       memcmp(table_at(table, table->slots[at] - 1), key, table->key_size) != 0)
		at = (at + 1) & (table->slot_count - 1);
	return &table->slots[at];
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
		*find_slot(table, table_at(table, i)) = i + 1;
	return true;
}

void *table_find(const struct table *table, const void *key)
{
	uint32_t slot = table->count ? *find_slot(table, key) : 0;

	return slot ? table_at(table, slot - 1) : NULL;
}

void *table_get(struct table *table, const void *key)
{
	void *entry = table_find(table, key);

	if (entry || !make_room_for_one(table))
		return entry;
	entry = table_at(table, table->count);
	memset(entry, 0, table->entry_size);
	memcpy(entry, key, table->key_size);
	*find_slot(table, key) = ++table->count;
	return entry;
}

/* Moves back the entries that were pushed past `hole`, so that no search ends early. */
static void close_hole(struct table *table, uint32_t hole)
{
	uint32_t mask = table->slot_count - 1;

	for (uint32_t at = (hole + 1) & mask; table->slots[at]; at = (at + 1) & mask) {
		uint32_t home = home_slot(table, table_at(table, table->slots[at] - 1));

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

	close_hole(table, find_slot(table, entry) - table->slots);
	if (entry != last) {
		*find_slot(table, last) = table_index(table, entry) + 1;
		memcpy(entry, last, table->entry_size);
	}
	table->count--;
}

void table_free(struct table *table)
{
	free(table->slots);
	free(table->entries);
	*table = (struct table){ .key_size = table->key_size, .entry_size = table->entry_size };
}
