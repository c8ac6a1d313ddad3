/*
 * Reading V8's objects, and their properties by name, in the thread that owns them.
 *
 * Any word may be garbage. A read that fails gives 0, which is no object, so a chain of reads needs
 * one check at its end. Like lib/v8.bpf.h, this also compiles as plain C, for tests.
 */
#pragma once

#include "lib/v8.bpf.h"

#define V8_WORD 8L
#define V8_ARRAY_LENGTH V8_WORD
#define V8_ARRAY_DATA (2 * V8_WORD)
#define V8_PROPERTIES V8_WORD
/* A descriptor is a key, details and a value. A dictionary's entry has the last two reversed. */
#define V8_ENTRY_WORDS 3
#define V8_MAX_ENTRIES 400
#define V8_SEARCH_MEMORY 256

/* Scratch memory. It holds every buffer, since the BPF stack has no room for them. */
struct v8_reader {
	struct v8_bpf_layout layout;
	uint64_t word;
	uint64_t map_address; /* as of the latest v8_type_of() */
	struct v8_map map;

	uint64_t keys[3], found_key; /* of the search for a property */
	uint64_t entries, entry[V8_ENTRY_WORDS];
	uint32_t index;
	struct v8_name name;
	/*
	 * Express gives every request maps of its own, so a map cannot be the key of a cache. These
	 * say where a like search succeeded, which is tried first, and which searches failed.
	 */
	uint16_t likely_indexes[V8_SEARCH_MEMORY];
	uint64_t failures[V8_SEARCH_MEMORY];
};

PORTABLE_INLINE bool v8_is_small_integer(uint64_t word)
{
	return !(uint32_t)word;
}

PORTABLE_INLINE uint64_t v8_load_word(struct v8_reader *reader, uint64_t address)
{
	read_user(NULL, &reader->word, sizeof(reader->word), address);
	return reader->word;
}

PORTABLE_INLINE uint64_t v8_load_field(struct v8_reader *reader, uint64_t object, uint64_t offset)
{
	return v8_is_object(object) ? v8_load_word(reader, object - 1 + offset) : 0;
}

/* V8 is changing lengths from small integers to plain ones, with zero in the other half. */
PORTABLE_INLINE uint32_t v8_length(uint64_t word)
{
	return v8_is_small_integer(word) ? word >> 32 : word;
}

/* Whether both are one object, of which a collection may have made a copy. */
PORTABLE_INLINE bool v8_is_same(struct v8_reader *reader, uint64_t a, uint64_t b)
{
	return a == b || v8_load_field(reader, a, 0) + 1 == b ||
	       v8_load_field(reader, b, 0) + 1 == a;
}

/* 0, which is a kind of string, for what is no object. */
PORTABLE_INLINE uint32_t v8_load_type(struct v8_reader *reader, uint64_t object)
{
	uint64_t map = v8_load_field(reader, object, 0);

	/* During a collection the old copy is whole, but for this word: where it has moved to. */
	if (map && !v8_is_object(map))
		map = v8_load_word(reader, map);
	if (!v8_is_object(map))
		return 0;
	reader->map_address = map;
	read_user(NULL, &reader->map, sizeof(reader->map), map - 1);
	return reader->map.type;
}

GLOBAL_FUNCTION uint32_t v8_type_of(struct v8_reader *reader, uint64_t object)
{
	return reader ? v8_load_type(reader, object) : 0;
}

#define V8_MIX 0x9e3779b97f4a7c15
#define V8_SYMBOL (1ULL << 63)

/* Before V8 11 what follows a string's last letter is left over from another object. */
PORTABLE_INLINE uint64_t v8_hash_name(uint64_t first, uint64_t second, uint32_t length)
{
	uint64_t spare_bits = (-length & (V8_WORD - 1)) * 8;

	if (length <= V8_WORD)
		return ((first << spare_bits >> spare_bits) * V8_MIX + length) & ~V8_SYMBOL;
	return ((first * V8_MIX + (second << spare_bits >> spare_bits)) * V8_MIX + length) &
	       ~V8_SYMBOL;
}

/* The key of a name of up to 16 letters, which the compiler works out. Add V8_SYMBOL for one. */
#define V8_KEY(name)                                                                               \
	v8_hash_name(v8_word_of(name "\0\0\0\0\0\0\0\0"),                                          \
		     v8_word_of(&(name "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0")[V8_WORD]),              \
		     sizeof(name) - 1)

PORTABLE_INLINE uint64_t v8_word_of(const char *text)
{
	uint64_t word;

	__builtin_memcpy(&word, text, sizeof(word));
	return word;
}

PORTABLE_INLINE bool v8_entry_matches(struct v8_reader *reader, uint32_t index)
{
	uint64_t key;

	reader->index = index;
	read_user(NULL, reader->entry, sizeof(reader->entry),
		  reader->entries + index * sizeof(reader->entry));
	if (!v8_is_object(reader->entry[0]))
		return false;
	read_user(NULL, &reader->name, sizeof(reader->name), reader->entry[0] - 1);
	if (reader->keys[0] & V8_SYMBOL) {
		/* A string's letters seldom look like an address, and then the read only fails. */
		if (!v8_is_object(reader->name.text[0]) || reader->name.text[0] >> 48)
			return false;
		read_user(NULL, &reader->name, sizeof(reader->name), reader->name.text[0] - 1);
	}
	key = v8_hash_name(reader->name.text[0], reader->name.text[1], reader->name.length) |
	      (reader->keys[0] & V8_SYMBOL);
	if (key != reader->keys[0] && key != reader->keys[1] && key != reader->keys[2])
		return false;
	reader->found_key = key;
	return true;
}

static long v8_try_entry(uint32_t index, struct v8_reader **reader)
{
	return v8_entry_matches(*reader, index);
}

PORTABLE_INLINE bool v8_search_entries(struct v8_reader *reader, uint64_t count)
{
	uint64_t hash = (reader->keys[0] + count) * V8_MIX >> 32;
	uint16_t *likely = &reader->likely_indexes[bounded(hash, V8_SEARCH_MEMORY)];

	if (*likely < count && v8_entry_matches(reader, *likely))
		return true;
	repeat(count < V8_MAX_ENTRIES ? count : V8_MAX_ENTRIES, v8_try_entry, &reader);
	if (reader->found_key)
		*likely = reader->index;
	return reader->found_key;
}

/* Fields are numbered through the object itself and on into its array of properties. */
PORTABLE_INLINE uint64_t v8_described_value(struct v8_reader *reader, uint64_t object)
{
	const struct v8_object_shapes *shapes = &reader->layout.objects;
	uint32_t details = reader->entry[1] >> 32;
	uint64_t slot = reader->map.first_field +
			((details & shapes->index_mask) >> shapes->index_shift % 32);

	if (details & shapes->location_mask)
		return reader->entry[2];
	if (slot < reader->map.size_in_words)
		return v8_load_field(reader, object, slot * V8_WORD);
	return v8_load_field(reader, v8_load_field(reader, object, V8_PROPERTIES),
			     V8_ARRAY_DATA + (slot - reader->map.size_in_words) * V8_WORD);
}

/* The value of an own property with one of these keys, which `found_key` tells; else 0. */
GLOBAL_FUNCTION uint64_t v8_any_property(struct v8_reader *reader, uint64_t object, uint64_t key,
					 uint64_t second, uint64_t third)
{
	const struct v8_object_shapes *shapes;
	uint64_t count, search;

	if (!reader)
		return 0;
	shapes = &reader->layout.objects;
	reader->keys[0] = key;
	reader->keys[1] = second;
	reader->keys[2] = third;
	reader->found_key = 0;
	if (v8_load_type(reader, object) <= shapes->last_special_type)
		return 0;
	if (reader->map.bits3 >> shapes->dictionary_bit % 32 & 1) {
		/* Its entries come after a prefix that varies, and that has no keys. */
		reader->entries = v8_load_field(reader, object, V8_PROPERTIES);
		count = v8_length(v8_load_field(reader, reader->entries, V8_ARRAY_LENGTH));
		reader->entries += V8_ARRAY_DATA - 1 + count % V8_ENTRY_WORDS * V8_WORD;
		return v8_search_entries(reader, count / V8_ENTRY_WORDS) ? reader->entry[1] : 0;
	}
	search =
		(reader->map_address * V8_MIX + reader->map.descriptors + reader->keys[0]) * V8_MIX;
	if (reader->failures[bounded(search >> 32, V8_SEARCH_MEMORY)] == search)
		return 0;
	count = (reader->map.bits3 & shapes->own_count_mask) >> shapes->own_count_shift % 32;
	reader->entries = reader->map.descriptors - 1 + shapes->first_descriptor;
	if (v8_search_entries(reader, count))
		return v8_described_value(reader, object);
	reader->failures[bounded(search >> 32, V8_SEARCH_MEMORY)] = search;
	return 0;
}

PORTABLE_INLINE uint64_t v8_own_property(struct v8_reader *reader, uint64_t object, uint64_t key)
{
	return v8_any_property(reader, object, key, key, key);
}
