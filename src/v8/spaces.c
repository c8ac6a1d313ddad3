#include "v8/spaces.h"

#include <string.h>

#include "base/hash.h"

#define WORD 8
/* How far into each of V8's structures its fields are looked for. */
#define SPACE_POINTERS_WITHIN 1024
#define GC_COUNTS_WITHIN 2048
#define LIST_WITHIN 320
#define HALVES_WITHIN 1024
#define BOUNDS_WITHIN 96
#define DESCRIPTOR_SIZE 320

/* Every space starts with a vtable, its heap and its id. Id 0 is the shared read-only space. */
#define SPACE_HEAP 8
#define SPACE_ID 16

#define FLAG_FROM_PAGE 8
#define FLAG_TO_PAGE 16

#define MAX_YOUNG_PAGES 16384
#define UNMAPPED_PAGES 128
#define GC_STATE_WORDS 7

uint32_t v8_space_id(struct v8_heap *reader, uint64_t space)
{
	return v8_is_address(space) ? v8_u32_at(reader, space + SPACE_ID) : 0;
}

uint64_t v8_space_heap(struct v8_heap *reader, uint64_t space)
{
	uint32_t id = v8_space_id(reader, space);

	if (!id || id >= MAX_V8_SPACES || !v8_is_address(v8_word_at(reader, space)))
		return 0;
	return v8_word_at(reader, space + SPACE_HEAP);
}

/* The offset of the first word in [from, to) of `structure` that holds `value`, or 0. */
static uint32_t find_word(struct v8_heap *reader, uint64_t structure, uint32_t from, uint32_t to,
			  uint64_t value)
{
	for (uint32_t at = from; v8_is_address(structure) && at < to; at += WORD)
		if (v8_word_at(reader, structure + at) == value)
			return at;
	return 0;
}

/* The heap points at each space from several fields. */
static void collect_spaces(struct v8_heap *reader, struct v8_spaces *spaces)
{
	uint64_t by_id[MAX_V8_SPACES] = {};

	for (uint32_t at = 0; at < SPACE_POINTERS_WITHIN; at += WORD) {
		uint64_t space = v8_word_at(reader, spaces->heap + at);
		uint32_t id;

		if (v8_space_heap(reader, space) != spaces->heap)
			continue;
		id = v8_u32_at(reader, space + SPACE_ID) % MAX_V8_SPACES;
		if (!by_id[id])
			by_id[id] = spaces->spaces[spaces->count++] = space;
	}
}

/* A descriptor is the start of its page, or the two point at each other. */
static uint64_t described_page(struct v8_heap *reader, uint64_t descriptor)
{
	uint64_t page = v8_word_at(reader, descriptor + WORD);

	if (v8_page_of(page) == page && v8_word_at(reader, page + WORD) == descriptor)
		return page;
	return v8_page_of(descriptor) == descriptor ? descriptor : 0;
}

/* Of the descriptor's pointers into its page, the lowest and the highest bound the objects. */
static bool derive_bounds(struct v8_heap *reader, uint64_t descriptor, struct v8_spaces *spaces)
{
	uint64_t page = described_page(reader, descriptor), lowest = UINT64_MAX, highest = 0;

	for (uint32_t at = 0; page && at < BOUNDS_WITHIN; at += WORD) {
		uint64_t word = v8_word_at(reader, descriptor + at);

		if (word <= page || word > page + V8_PAGE_ALIGNMENT)
			continue;
		if (word < lowest) {
			lowest = word;
			spaces->page.start = at;
		}
		if (word > highest) {
			highest = word;
			spaces->page.end = at;
		}
	}
	return lowest < highest;
}

static bool is_page_of(struct v8_heap *reader, const struct v8_spaces *spaces, uint64_t descriptor,
		       uint64_t space)
{
	return v8_is_address(descriptor) &&
	       v8_word_at(reader, descriptor + spaces->page.owner) == space &&
	       described_page(reader, descriptor);
}

/* From the first page of a list of several: it has no previous page, and is its next one's. */
static bool derive_page(struct v8_heap *reader, uint64_t space, uint64_t descriptor,
			struct v8_spaces *spaces)
{
	spaces->page.owner = find_word(reader, descriptor, WORD, BOUNDS_WITHIN, space);
	if (!spaces->page.owner || !derive_bounds(reader, descriptor, spaces))
		return false;
	for (uint32_t at = spaces->page.owner; at + WORD < DESCRIPTOR_SIZE; at += WORD) {
		uint64_t next = v8_word_at(reader, descriptor + at);

		if (!v8_word_at(reader, descriptor + at + WORD) &&
		    is_page_of(reader, spaces, next, space) &&
		    v8_word_at(reader, next + at + WORD) == descriptor) {
			spaces->page.next = at;
			return true;
		}
	}
	return false;
}

static bool derive_lists(struct v8_heap *reader, struct v8_spaces *spaces)
{
	for (size_t i = 0; i < spaces->count; i++) {
		uint64_t space = spaces->spaces[i];

		for (uint32_t at = SPACE_ID + WORD; at < LIST_WITHIN; at += WORD) {
			spaces->first_page = at;
			if (derive_page(reader, space, v8_word_at(reader, space + at), spaces))
				return true;
		}
	}
	return false;
}

/* The next space that is embedded in `space` after the address `after`, or 0. */
static uint64_t next_half(struct v8_heap *reader, const struct v8_spaces *spaces, uint64_t space,
			  uint64_t after)
{
	for (uint64_t half = after + WORD; half < space + HALVES_WITHIN; half += WORD)
		if (v8_space_heap(reader, half) == spaces->heap &&
		    v8_u32_at(reader, half + SPACE_ID) == v8_u32_at(reader, space + SPACE_ID))
			return half;
	return 0;
}

static bool derive_to_space(struct v8_heap *reader, struct v8_spaces *spaces)
{
	uint64_t half = spaces->to_space, first = v8_word_at(reader, half + spaces->first_page);
	uint64_t end = spaces->from_space ? spaces->from_space - half : 0;

	if (!is_page_of(reader, spaces, first, half))
		return false;
	/* After the two ends of the list. */
	for (uint32_t at = spaces->first_page + 2 * WORD; at < end; at += WORD)
		if (is_page_of(reader, spaces, v8_word_at(reader, half + at), half))
			spaces->current_page = at;
	for (spaces->flags = 0; spaces->flags <= WORD; spaces->flags += WORD) {
		uint64_t flags = v8_word_at(reader, described_page(reader, first) + spaces->flags);

		if ((flags & (FLAG_FROM_PAGE | FLAG_TO_PAGE)) == FLAG_TO_PAGE)
			return true;
	}
	return false;
}

/* The young space has no pages of its own. It embeds two halves that have. */
static bool derive_young(struct v8_heap *reader, struct v8_spaces *spaces)
{
	for (size_t i = 0; i < spaces->count; i++) {
		uint64_t space = spaces->spaces[i];

		spaces->to_space = next_half(reader, spaces, space, space);
		if (!spaces->to_space)
			continue;
		spaces->from_space = next_half(reader, spaces, space, spaces->to_space);
		spaces->spaces[i] = spaces->spaces[--spaces->count];
		return derive_to_space(reader, spaces);
	}
	return false;
}

/*
 * The heap remembers the pages that it last unmapped, each marked with an odd signature. Before
 * them stand their index, an address aligned to 4 GiB, one other word, and the two counts.
 */
static bool are_gc_counts(struct v8_heap *reader, uint64_t address)
{
	uint64_t unmapped = address + 4 * WORD;

	if (v8_u32_at(reader, address) > v8_u32_at(reader, address + 4) ||
	    v8_u32_at(reader, address + 2 * WORD) ||
	    v8_u32_at(reader, address + 3 * WORD) >= UNMAPPED_PAGES ||
	    !v8_word_at(reader, unmapped))
		return false;
	for (size_t i = 0; i < UNMAPPED_PAGES; i++) {
		uint64_t page = v8_word_at(reader, unmapped + i * WORD);

		/* Their index can end in 5 too. */
		if (page && (page % WORD != 5 || page < UNMAPPED_PAGES))
			return false;
	}
	return true;
}

int v8_spaces_derive(struct v8_heap *reader, uint64_t heap, struct v8_spaces *spaces,
		     struct error *error)
{
	*spaces = (struct v8_spaces){ .heap = heap };
	collect_spaces(reader, spaces);
	if (!derive_lists(reader, spaces))
		return fail(error, -ENOTSUP, "its heap's lists of pages were not recognised");
	if (!derive_young(reader, spaces))
		return fail(error, -ENOTSUP, "its young generation was not recognised");
	for (uint32_t at = GC_STATE_WORDS * WORD; at < GC_COUNTS_WITHIN; at += WORD) {
		if (are_gc_counts(reader, heap + at)) {
			spaces->gc_counts = at;
			return 0;
		}
	}
	return fail(error, -ENOTSUP, "its collector's counters were not recognised");
}

static uint64_t read_word(struct memory *memory, uint64_t address)
{
	uint64_t word;

	return memory_read(memory, address, &word, sizeof(word)) ? 0 : word;
}

/* Moves `*descriptor` on to the next page's. */
static bool read_page(struct memory *memory, const struct v8_spaces *spaces, uint64_t space,
		      uint64_t *descriptor, struct v8_page *page)
{
	uint64_t words[DESCRIPTOR_SIZE / WORD], flags;

	if (memory_read(memory, *descriptor, words, spaces->page.next + WORD) ||
	    words[spaces->page.owner / WORD] != space)
		return false;
	*page = (struct v8_page){ words[spaces->page.start / WORD], words[spaces->page.end / WORD],
				  hash_bytes(words, spaces->page.owner) };
	if (!v8_is_address(page->start) || !v8_is_address(page->end) || page->start >= page->end ||
	    page->end - page->start > MAX_V8_PAGE_SIZE)
		return false;
	flags = v8_page_of(page->start) == *descriptor
			? words[spaces->flags / WORD]
			: read_word(memory, v8_page_of(page->start) + spaces->flags);
	page->is_young = flags & (FLAG_FROM_PAGE | FLAG_TO_PAGE);
	page->is_large = page->end != v8_page_of(page->start) + V8_PAGE_ALIGNMENT;
	*descriptor = words[spaces->page.next / WORD];
	return true;
}

static int list_space(struct memory *memory, const struct v8_spaces *spaces, uint64_t space,
		      v8_pages *pages)
{
	uint64_t descriptor = read_word(memory, space + spaces->first_page), current = 0;
	uint64_t landmark = 0; /* meeting it again shows a circle */
	bool is_idle = space == spaces->from_space;

	if (space == spaces->to_space && spaces->current_page)
		current = read_word(memory, space + spaces->current_page);
	for (size_t count = 1; descriptor; count++) {
		bool is_current = descriptor == current;
		struct v8_page page;

		if (pages->count >= MAX_V8_PAGES)
			return -E2BIG;
		if (descriptor == landmark)
			return -EAGAIN;
		if (!(count & (count - 1)))
			landmark = descriptor;
		if (!read_page(memory, spaces, space, &descriptor, &page))
			return -EAGAIN;
		page.is_idle = is_idle;
		if (!vec_push(pages, page))
			return -ENOMEM;
		is_idle |= is_current;
	}
	return 0;
}

int v8_pages_list(struct memory *memory, const struct v8_spaces *spaces, v8_pages *pages)
{
	int err = 0;

	pages->count = 0;
	for (size_t i = 0; i < spaces->count && !err; i++)
		err = list_space(memory, spaces, spaces->spaces[i], pages);
	if (!err && spaces->from_space)
		err = list_space(memory, spaces, spaces->from_space, pages);
	return err ?: list_space(memory, spaces, spaces->to_space, pages);
}

int v8_pages_list_to_space(struct memory *memory, const struct v8_spaces *spaces, v8_pages *pages)
{
	pages->count = 0;
	return list_space(memory, spaces, spaces->to_space, pages);
}

uint64_t v8_space_of(struct v8_heap *reader, const struct v8_spaces *spaces, uint64_t address)
{
	uint64_t page = v8_page_of(address), descriptor = v8_word_at(reader, page + WORD);

	if (!v8_is_address(descriptor) || described_page(reader, descriptor) != page)
		descriptor = page;
	return v8_word_at(reader, descriptor + spaces->page.owner);
}

/* Its pages are all of one size, so only their links are read. */
int v8_young_position(struct memory *memory, const struct v8_spaces *spaces,
		      struct v8_page *current, uint64_t *filled_bytes)
{
	uint64_t descriptor = read_word(memory, spaces->to_space + spaces->first_page);
	uint64_t last = read_word(memory, spaces->to_space + spaces->current_page), count = 0;

	for (; descriptor && descriptor != last && count < MAX_YOUNG_PAGES; count++)
		descriptor = read_word(memory, descriptor + spaces->page.next);
	if (descriptor != last || !read_page(memory, spaces, spaces->to_space, &last, current))
		return -EAGAIN;
	*filled_bytes = count * (current->end - current->start);
	return 0;
}

/*
 * Between the heap's last pointer to a space and the counts lie the collector's state and some
 * settings for stress tests, all zero at rest. The count goes up just before the state is set, so
 * the epoch also has the young generation's first page, which every collection changes.
 */
int v8_epoch_read(struct memory *memory, const struct v8_spaces *spaces, struct v8_epoch *epoch)
{
	uint64_t words[GC_STATE_WORDS + 1];
	int err;

	epoch->first_young_page = read_word(memory, spaces->to_space + spaces->first_page);
	err = memory_read(memory, spaces->heap + spaces->gc_counts - GC_STATE_WORDS * WORD, words,
			  sizeof(words));
	if (err)
		return err;
	epoch->major_collections = (uint32_t)words[GC_STATE_WORDS];
	epoch->collections = words[GC_STATE_WORDS] >> 32;
	for (size_t i = GC_STATE_WORDS; i-- > 0 && !v8_is_address(words[i]);)
		if (words[i])
			return -EBUSY;
	return 0;
}

bool v8_epoch_holds(struct memory *memory, const struct v8_spaces *spaces,
		    const struct v8_epoch *epoch)
{
	struct v8_epoch now;

	return !v8_epoch_read(memory, spaces, &now) && !memcmp(&now, epoch, sizeof(now));
}
