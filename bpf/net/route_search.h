/*
 * From a path to the id of its template. This runs in the kernel, so that any number of distinct
 * URLs makes only a bounded number of tallies and records.
 *
 * The includer defines the four functions below, on whatever holds its tree and its patterns.
 */
#pragma once

#include "portable.h"
#include "route.h"

struct route_walk {
	struct route_search *search;
	const struct route_path *path;
	void *store; /* the includer's */
};

static struct route_node *route_node_find(struct route_walk *walk, uint64_t prefix);
static struct route_node *route_node_add(struct route_walk *walk, uint64_t prefix);
static const struct pattern_set *route_patterns_at(struct route_walk *walk, uint64_t key);
/* Makes a new template's text known. False if that failed. */
static bool route_announce(struct route_walk *walk, uint64_t id);

#define UUID_LENGTH 36
#define UUID_DASHES (1ULL << 8 | 1ULL << 13 | 1ULL << 18 | 1ULL << 23)
#define MIN_HEX_ID_LENGTH 16
#define VARIABLE_HASH 1

enum segment_kind {
	SEGMENT_NOT_NUMBER = 1 << 0,
	SEGMENT_NOT_HEX = 1 << 1,
	SEGMENT_NOT_UUID = 1 << 2,
};

/* The hash of a prefix that is one segment longer. */
PORTABLE_INLINE uint64_t route_extend(uint64_t prefix, uint64_t segment)
{
	return (route_mix(prefix * 3, segment) | TEMPLATE_IS_LEARNED) & ~ROUTE_METHOD_MASK;
}

PORTABLE_INLINE uint32_t route_byte_kinds(uint8_t byte, uint32_t offset)
{
	bool wants_dash = UUID_DASHES >> (offset & 63) & 1;
	uint8_t letter = byte | 0x20;

	if (byte >= '0' && byte <= '9')
		return wants_dash * SEGMENT_NOT_UUID;
	if (letter >= 'a' && letter <= 'f')
		return SEGMENT_NOT_NUMBER | wants_dash * SEGMENT_NOT_UUID;
	return SEGMENT_NOT_NUMBER | SEGMENT_NOT_HEX |
	       (wants_dash && byte == '-' ? 0 : SEGMENT_NOT_UUID);
}

PORTABLE_INLINE bool route_segment_is_id(uint32_t kinds, uint32_t length)
{
	return (length && !(kinds & SEGMENT_NOT_NUMBER)) ||
	       (length >= MIN_HEX_ID_LENGTH && !(kinds & SEGMENT_NOT_HEX)) ||
	       (length == UUID_LENGTH && !(kinds & SEGMENT_NOT_UUID));
}

/* Reads the byte after `index`; the first is the leading slash. */
static long route_split(uint32_t index, struct route_walk *walk)
{
	struct route_search *search = walk->search;
	uint8_t byte = walk->path->text[bounded(index + 1, ROUTE_PATH_SIZE)];
	uint32_t position = search->count;
	bool is_id;

	if (index + 1 < walk->path->length && byte != '/') {
		search->hash = route_mix(search->hash, byte);
		search->kinds |= route_byte_kinds(byte, search->length++);
		return 0;
	}
	if (position >= MAX_ROUTE_SEGMENTS) {
		search->is_cut = true;
		return 1;
	}
	is_id = route_segment_is_id(search->kinds, search->length);
	search->hashes[bounded(position, MAX_ROUTE_SEGMENTS)] = search->hash;
	search->variables |= (uint32_t)is_id << position;
	search->empties |= (uint32_t)!search->length << position;
	search->prefix = route_extend(search->prefix, is_id ? VARIABLE_HASH : search->hash);
	search->count++;
	search->hash = search->seed;
	search->length = search->kinds = 0;
	return 0;
}

/* Adds to `into` those candidates that are in the set at `key`. */
PORTABLE_INLINE void route_select(struct route_walk *walk, uint64_t key, struct pattern_set *into)
{
	const struct pattern_set *set = route_patterns_at(walk, key);

	for (int i = 0; set && i < ROUTE_PATTERN_WORDS; i++)
		into->words[i] |= set->words[i] & walk->search->candidates.words[i];
}

static long route_match(uint32_t position, struct route_walk *walk)
{
	struct route_search *search = walk->search;
	uint64_t hash = search->hashes[bounded(position, MAX_ROUTE_SEGMENTS)], any = 0;
	struct pattern_set remaining = {};

	if (position == search->count && !search->is_cut) {
		route_select(walk, PATTERNS_ENDING(position), &search->matches);
		return 1;
	}
	route_select(walk, PATTERNS_WITH_REST(position), &search->matches);
	if (position == search->count)
		return 1;
	route_select(walk, PATTERNS_WITH_TEXT(position, hash), &remaining);
	if (!(search->empties >> position & 1))
		route_select(walk, PATTERNS_WITH_VARIABLE(position), &remaining);
	else if (position + 1 == search->count && !search->is_cut) /* a trailing slash */
		route_select(walk, PATTERNS_ENDING(position), &search->matches);
	search->candidates = remaining;
	for (int i = 0; i < ROUTE_PATTERN_WORDS; i++)
		any |= remaining.words[i];
	return !any;
}

PORTABLE_INLINE uint64_t lowest_bit_index(uint64_t word)
{
	uint64_t below = (word - 1) & ~word;

	below -= below >> 1 & 0x5555555555555555;
	below = (below & 0x3333333333333333) + (below >> 2 & 0x3333333333333333);
	return ((below + (below >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/* The template of the first pattern that matches, or 0. */
PORTABLE_INLINE uint64_t route_first_pattern(struct route_walk *walk)
{
	struct route_search *search = walk->search;

	for (int i = 0; i < ROUTE_PATTERN_WORDS; i++) {
		search->candidates.words[i] = ~0ULL;
		search->matches.words[i] = 0;
	}
	repeat(MAX_ROUTE_SEGMENTS + 1, route_match, walk);
	for (int i = 0; i < ROUTE_PATTERN_WORDS; i++) {
		if (search->matches.words[i])
			return TEMPLATE_OF_PATTERN(64 * i +
						   lowest_bit_index(search->matches.words[i]));
	}
	return 0;
}

/* Moves search->prefix one segment down the tree, which grows if it may. Failure leaves 0 there. */
static long route_descend(uint32_t position, struct route_walk *walk)
{
	struct route_search *search = walk->search;
	uint64_t parent_prefix = search->prefix;

	if (!(search->variables >> position & 1)) {
		struct route_node *parent;

		search->prefix = route_extend(
			parent_prefix, search->hashes[bounded(position, MAX_ROUTE_SEGMENTS)]);
		if (route_node_find(walk, search->prefix))
			return 0;
		parent = route_node_find(walk, parent_prefix);
		/* Nothing is no value: "/" must not become "/:id". */
		if (parent && parent->values >= MAX_SEGMENT_VALUES &&
		    !(search->empties >> position & 1))
			search->variables |= 1U << position;
		else if (parent && !search->is_full && !(search->empties >> position & 1))
			parent->values++;
	}
	if (search->variables >> position & 1) {
		search->prefix = route_extend(parent_prefix, VARIABLE_HASH);
		if (route_node_find(walk, search->prefix))
			return 0;
	}
	if (search->is_full || !route_node_add(walk, search->prefix))
		search->prefix = 0;
	return !search->prefix;
}

PORTABLE_INLINE uint64_t route_learn(struct route_walk *walk)
{
	struct route_search *search = walk->search;
	struct route_node *node = route_node_find(walk, 0) ?: route_node_add(walk, 0);

	if (!node)
		return TEMPLATE_OTHER;
	search->is_full = node->templates >= MAX_ROUTES;
	search->prefix = 0;
	repeat(search->count, route_descend, walk);
	node = search->prefix ? route_node_find(walk, search->prefix) : NULL;
	if (node && node->templates)
		return search->prefix;
	if (!node || search->is_full || !route_announce(walk, search->prefix))
		return TEMPLATE_OTHER;
	node->templates = 1;
	node = route_node_find(walk, 0);
	if (node)
		__sync_fetch_and_add(&node->templates, 1);
	return search->prefix;
}

/* The first two members of walk->search are the caller's to set. */
PORTABLE_INLINE uint64_t route_template(struct route_walk *walk, bool has_patterns)
{
	struct route_search *search = walk->search;
	const struct route_path *path = walk->path;
	const struct route_node *node;
	uint64_t id;

	if (!path->length || path->text[0] != '/')
		return TEMPLATE_OTHER;
	search->is_cut = path->length >= ROUTE_PATH_SIZE;
	search->count = search->variables = search->empties = search->length = search->kinds = 0;
	search->hash = search->seed;
	search->prefix = 0;
	repeat(search->is_cut ? ROUTE_PATH_SIZE - 1 : path->length, route_split, walk);

	id = has_patterns ? route_first_pattern(walk) : 0;
	if (id || search->is_cut)
		return id ?: TEMPLATE_OTHER;
	node = route_node_find(walk, search->prefix);
	return node && node->templates ? search->prefix : route_learn(walk);
}
