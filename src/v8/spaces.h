/*
 * The spaces of one V8 heap, their pages, and the collector's counters.
 *
 * V8 exports none of these offsets, so each is found in the live process by its shape: what it
 * points at must point back.
 */
#pragma once

#include "v8/heap.h"

#define V8_PAGE_ALIGNMENT (256 * KIB)
#define MAX_V8_SPACES 16
#define MAX_V8_PAGES (1 << 20)
#define MAX_V8_PAGE_SIZE (4096 * MIB)

/* Offsets are in bytes. */
struct v8_spaces {
	uint64_t heap;
	uint64_t spaces[MAX_V8_SPACES]; /* those that list their own pages */
	size_t count;
	uint64_t to_space, from_space; /* the halves of the young generation */
	uint32_t first_page;	       /* in a space */
	uint32_t current_page;	       /* in a half: the page being filled; 0 where unknown */
	struct {
		uint32_t start, end, owner, next;
	} page;		    /* in a page's descriptor, which is in the page itself before V8 13 */
	uint32_t flags;	    /* in a page */
	uint32_t gc_counts; /* in the heap; 0 where they were not found */
};

struct v8_page {
	uint64_t start, end; /* of its objects */
	uint64_t usage;	     /* a hash that changes when room in it is handed out or freed */
	bool is_young;
	bool is_idle; /* young, and holds no object at present */
	bool is_large;
};

typedef VEC(struct v8_page) v8_pages;

static inline uint64_t v8_page_of(uint64_t address)
{
	return address & ~(V8_PAGE_ALIGNMENT - 1);
}

uint32_t v8_space_id(struct v8_heap *reader, uint64_t space);
/* Whether `space` is a space, and if so of which heap. Else 0. */
uint64_t v8_space_heap(struct v8_heap *reader, uint64_t space);

/* -ENOTSUP where a check fails, which `error` names. A collection in progress can cause that. */
int v8_spaces_derive(struct v8_heap *reader, uint64_t heap, struct v8_spaces *spaces,
		     struct error *error);

/*
 * Replaces `pages`. The to-space comes last, in the order in which it is filled. -EAGAIN where a
 * list changed under the walk; one that did not is still only right if no collection overlapped it.
 */
int v8_pages_list(struct memory *memory, const struct v8_spaces *spaces, v8_pages *pages);
/* The same for the to-space alone. */
int v8_pages_list_to_space(struct memory *memory, const struct v8_spaces *spaces, v8_pages *pages);

/* The space, or the young half, that has the page of `address`; garbage where that is no page. */
uint64_t v8_space_of(struct v8_heap *reader, const struct v8_spaces *spaces, uint64_t address);
/*
 * The young page that is being filled, and the room in those before it. It reads no further, so it
 * is quicker than a listing.
 */
int v8_young_position(struct memory *memory, const struct v8_spaces *spaces,
		      struct v8_page *current, uint64_t *filled_bytes);

/* The time between two collections. Young objects stay put within one. */
struct v8_epoch {
	uint32_t major_collections, collections;
	uint64_t first_young_page;
};

/* -EBUSY during a collection. */
int v8_epoch_read(struct memory *memory, const struct v8_spaces *spaces, struct v8_epoch *epoch);
bool v8_epoch_holds(struct memory *memory, const struct v8_spaces *spaces,
		    const struct v8_epoch *epoch);
