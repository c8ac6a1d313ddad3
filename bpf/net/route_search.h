/*
 * From a path to the id of its template. This runs in the kernel, so that any number of distinct
 * URLs makes only a bounded number of tallies and records.
 *
 * The tree holds only segments that read as names, so ids can neither show in a route nor crowd
 * one out. A path that has only known names, numbers, UUIDs and long hex ids takes one lookup.
 *
 * The includer defines the four functions below, on whatever holds its tree and its patterns.
 */
#pragma once

#include "route_ids.h"
#include "net/route_name_reader.h"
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

/* The hash of a prefix that is one segment longer. */
PORTABLE_INLINE uint64_t route_extend(uint64_t prefix, uint64_t segment)
{
	return (route_mix(prefix * 3, segment) | TEMPLATE_IS_LEARNED) & ~ROUTE_METHOD_MASK;
}

PORTABLE_INLINE uint64_t lowest_bit_index(uint64_t word)
{
	return count_bits((word - 1) & ~word);
}

PORTABLE_INLINE void route_end_segment(struct route_search *search)
{
	uint64_t position = bounded(search->count++, MAX_ROUTE_SEGMENTS);
	bool is_id = is_plain_id(search->length, search->not_digits, search->not_hex);

	search->hashes[position] = search->hash;
	search->starts[position] = search->start;
	search->variables |= (uint32_t)is_id << position;
	search->empties |= (uint32_t)!search->length << position;
	search->prefix = route_extend(search->prefix, is_id ? VARIABLE_HASH : search->hash);
	search->start += search->length + 1;
	search->hash = search->seed;
	search->length = search->not_digits = search->not_hex = 0;
}

/* Reads up to eight more bytes of a segment. One that ends after fewer is padded with zeroes. */
static long route_split(uint32_t step, struct route_walk *walk)
{
	struct route_search *search = walk->search;
	uint64_t at = search->start + search->length, end = walk->path->length;
	uint64_t word = WORD_AT(walk->path->text + bounded(at, ROUTE_PATH_SIZE));
	uint64_t size = lowest_bit_index(bytes_between(word, '/', '/')) / 8, mask;

	(void)step;
	if (size > end - at)
		size = end - at;
	if (at + size >= ROUTE_PATH_SIZE)
		return 1;
	if (search->count >= MAX_ROUTE_SEGMENTS) {
		search->is_cut = true;
		return 1;
	}
	mask = size < 8 ? (1ULL << 8 * size) - 1 : ~0ULL;
	search->hash = route_mix(search->hash, word & mask);
	search->length += size;
	search->not_digits |= mask & bytes_not_digits(word);
	search->not_hex |= mask & bytes_not_hex(word);
	if (size == 8)
		return 0;
	route_end_segment(search);
	return at + size == end;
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

/* Whether the first segment is a date, which is how Twilio and AWS write an API's version. */
PORTABLE_INLINE bool route_starts_with_date(const struct route_path *path)
{
	const char *date = path->text + 1;
	const uint64_t digit_bits = 0xfff0f0fff0f0ffff, like = 0x2d30302d30303032; /* "20..-..-" */

	return (WORD_AT(date) & digit_bits) == like && name_class_of(date[8]) == NAME_DIGIT &&
	       name_class_of(date[9]) == NAME_DIGIT &&
	       (path->length == 11 || (path->length > 11 && date[10] == '/'));
}

PORTABLE_INLINE uint64_t route_child(const struct route_search *search)
{
	uint64_t position = bounded(search->position, MAX_ROUTE_SEGMENTS);

	return route_extend(search->prefix, search->variables >> position & 1
						    ? VARIABLE_HASH
						    : search->hashes[position]);
}

/* These return non-zero at the path's end, and where the tree has no room: then prefix is 0. */
PORTABLE_INLINE long route_enter(struct route_search *search, uint64_t child,
				 const struct route_node *node)
{
	search->prefix = node ? child : 0;
	if (!node)
		return 1;
	search->node = *node;
	return ++search->position == search->count;
}

PORTABLE_INLINE long route_grow(struct route_walk *walk, bool is_value)
{
	struct route_search *search = walk->search;
	uint64_t child = route_child(search);
	struct route_node *parent;

	if (search->is_full)
		return route_enter(search, child, NULL);
	if (!search->learns)
		return route_enter(search, child, &(struct route_node){});
	parent = is_value ? route_node_find(walk, search->prefix) : NULL;
	if (parent)
		parent->values++;
	return route_enter(search, child, route_node_add(walk, child));
}

/* Reads one byte of a segment that is not in the tree. Only a name gets in. */
PORTABLE_INLINE long route_judge(struct route_walk *walk)
{
	struct route_search *search = walk->search;
	uint32_t at = search->next_byte++;
	uint8_t byte =
		at < walk->path->length ? walk->path->text[bounded(at, ROUTE_PATH_SIZE)] : '/';
	bool may_be_name = name_read(&search->reader, byte);

	if (may_be_name && byte != '/')
		return 0;
	search->next_byte = 0;
	if (may_be_name)
		return route_grow(walk, true);
	search->variables |= 1U << search->position;
	return 0;
}

/*
 * One step down the tree, or one byte of judging where to go. It is one loop and not two nested
 * ones, since BPF allows only so many frames and so much stack.
 */
static long route_descend(uint32_t step, struct route_walk *walk)
{
	struct route_search *search = walk->search;
	uint32_t position = search->position;
	const struct route_node *node;
	uint64_t child;

	(void)step;
	if (search->next_byte)
		return route_judge(walk);
	child = route_child(search);
	node = route_node_find(walk, child);
	if (node)
		return route_enter(search, child, node);
	/* Nothing is no value: "/" must not become "/:id". */
	if ((search->variables | search->empties) >> position & 1)
		return route_grow(walk, false);
	if (search->node.values >= MAX_SEGMENT_VALUES) {
		search->variables |= 1U << position;
		return 0;
	}
	if (!position && route_starts_with_date(walk->path))
		return route_grow(walk, true);
	search->reader = (struct name_reader){};
	search->next_byte = search->starts[bounded(position, MAX_ROUTE_SEGMENTS)];
	return 0;
}

PORTABLE_INLINE uint64_t route_learn(struct route_walk *walk)
{
	struct route_search *search = walk->search;
	struct route_node *node = route_node_find(walk, 0) ?: route_node_add(walk, 0);

	if (!node)
		return TEMPLATE_OTHER;
	search->is_full = node->templates >= MAX_ROUTES;
	search->node = *node;
	search->prefix = search->position = search->next_byte = 0;
	/* A segment takes a step for each byte and its slash, and two more. */
	repeat(ROUTE_PATH_SIZE + 2 * MAX_ROUTE_SEGMENTS, route_descend, walk);
	if (!search->prefix || search->node.templates)
		return search->prefix ?: TEMPLATE_OTHER;
	search->is_new = !search->learns && !search->is_full;
	if (search->is_new)
		return search->prefix;
	node = route_node_find(walk, search->prefix);
	if (!node || search->is_full || !route_announce(walk, search->prefix))
		return TEMPLATE_OTHER;
	node->templates = 1;
	node = route_node_find(walk, 0);
	if (node)
		__sync_fetch_and_add(&node->templates, 1);
	return search->prefix;
}

/* The first three members of walk->search are the caller's to set. */
PORTABLE_INLINE uint64_t route_template(struct route_walk *walk, bool has_patterns)
{
	struct route_search *search = walk->search;
	const struct route_path *path = walk->path;
	const struct route_node *node;
	uint64_t id;

	search->is_new = false;
	if (!path->length || path->text[0] != '/')
		return TEMPLATE_OTHER;
	search->is_cut = path->length >= ROUTE_PATH_SIZE;
	search->count = search->variables = search->empties = 0;
	search->start = 1;
	search->length = search->not_digits = search->not_hex = 0;
	search->hash = search->seed;
	search->prefix = 0;
	repeat(ROUTE_PATH_SIZE / 8 + MAX_ROUTE_SEGMENTS + 1, route_split, walk);

	id = has_patterns ? route_first_pattern(walk) : 0;
	if (id || search->is_cut)
		return id ?: TEMPLATE_OTHER;
	node = route_node_find(walk, search->prefix);
	return node && node->templates ? search->prefix : route_learn(walk);
}
