/*
 * A hash table of fixed-size entries, each of which starts with its key. Entries lie in one array
 * in the order of their insertion, so an index is a dense id and iteration is repeatable.
 *
 * Keys are compared as bytes: they must have no padding. A pointer to an entry holds until the
 * next insertion or removal.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table {
	uint32_t key_size, entry_size;
	uint32_t count;
	uint32_t slot_count; /* a power of two */
	uint32_t *slots; /* 0, or an index plus one under a tag, which spares most comparisons */
	char *entries;
	size_t capacity;
};

/* An empty table of `type`, whose first member is `key`. */
#define TABLE_OF(type, key)                                                                        \
	((struct table){ .key_size = sizeof(((type *)0)->key), .entry_size = sizeof(type) })
/* An empty table whose entries are all key. */
#define SET_OF(type) ((struct table){ .key_size = sizeof(type), .entry_size = sizeof(type) })

void *table_find(const struct table *table, const void *key);
/* Finds the entry, or adds it, zeroed but for its key. NULL when memory ran out. */
void *table_get(struct table *table, const void *key);
/* The last entry takes the index of the removed one. */
void table_remove(struct table *table, void *entry);
/* Leaves the table empty and usable. */
void table_free(struct table *table);

static inline void *table_at(const struct table *table, uint32_t index)
{
	return table->entries + (size_t)index * table->entry_size;
}

static inline uint32_t table_index(const struct table *table, const void *entry)
{
	return ((const char *)entry - table->entries) / table->entry_size;
}

#define table_for_each(type, entry, table)                                                         \
	for (__typeof__(type) *(entry) = (void *)(table)->entries;                                 \
	     (entry) && (void *)(entry) < table_at(table, (table)->count); (entry)++)
