/*
 * A copy of a heap that goes on running, made as a live migration makes one.
 *
 * Old objects stay put until a major collection, so their pages can be read at leisure, noting the
 * blocks that point at young objects. Young objects move at every scavenge. So the last round must
 * fit between two scavenges: it reads the roots, the noted blocks, the old pages that were
 * allocated in, and the young pages. A round that a scavenge overlaps is repeated, and has less
 * left to do.
 */
#pragma once

#include "base/table.h"
#include "v8/isolate.h"

#define V8_COPY_CACHE 16384

/* Which heap to read. */
struct v8_source {
	struct memory *memory;
	struct memory *outside; /* for what objects keep outside the heap, such as sources */
	const struct v8_layout *layout;
	const struct v8_object_layout *objects;
	struct v8_isolate isolate;
	struct v8_spaces spaces;
	uint64_t stack_start, stack_end; /* what may be in use of its thread's stack */
	uint64_t patience_ns;		 /* for collections that get in the way */
};

struct v8_copied_page {
	uint64_t address; /* aligned, and the key */
	struct v8_page page;
	uint64_t base; /* the address of words[0] */
	size_t word_count;
	uint64_t *words;
	uint64_t *marks;	   /* a bit for each word, for whoever traces the copy */
	bool *points_at_young;	   /* for each block */
	uint32_t listing, reading; /* the rounds in which it was last listed and read */
	bool is_read_only;	   /* shared by all heaps, and not copied */
	bool is_being_filled;
};

enum v8_root_kind {
	V8_ROOT_HANDLE,
	V8_ROOT_ISOLATE,
	V8_ROOT_STACK,
	V8_ROOT_KINDS,
};

struct v8_copy {
	struct memory memory; /* the copy, and `outside` for all that is not in it */
	const struct v8_source *source;
	struct table pages;
	uint32_t cache[V8_COPY_CACHE]; /* indexes into `pages`, plus one */
	v8_words roots[V8_ROOT_KINDS]; /* any word, of which those that lead to an object count */
	v8_pages listed;
	struct v8_epoch epoch;
	uint32_t round;
};

/* -EAGAIN where collections did not leave time for it. */
int v8_copy_take(const struct v8_source *source, struct v8_copy **copy);
void v8_copy_free(struct v8_copy *copy);

struct v8_copied_page *v8_copy_find_page(struct v8_copy *copy, uint64_t address);

/* The page that `address` is in the first 256 KiB of, or NULL. */
static inline struct v8_copied_page *v8_copy_page(struct v8_copy *copy, uint64_t address)
{
	uint32_t index = copy->cache[address / V8_PAGE_ALIGNMENT % V8_COPY_CACHE];
	struct v8_copied_page *page = index ? table_at(&copy->pages, index - 1) : NULL;

	return page && page->address == v8_page_of(address) ? page
							    : v8_copy_find_page(copy, address);
}

/* Waits until no collection is running and lists the pages. -EAGAIN past the monotonic deadline. */
int v8_source_list_pages(const struct v8_source *source, uint64_t deadline, struct v8_epoch *epoch,
			 v8_pages *pages);
