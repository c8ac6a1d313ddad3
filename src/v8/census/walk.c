#include "v8/census/walk.h"

#include "base/clock.h"

#define WORD 8

/* Where the thread allocates next. What lies there is left over from before a collection. */
struct unused {
	uint64_t start, end;
};

struct walking {
	v8_pages pages;
	VEC(struct unused) unused;
	uint64_t *words;
};

/* The isolate has the start, the top and the limit of each area that it allocates in. */
static int find_unused(const struct v8_source *source, struct walking *walking)
{
	v8_words words = {};
	int err = v8_words_read(source->memory, source->isolate.address, source->isolate.heap,
				&words);

	for (size_t i = 0; i + 2 < words.count && !err; i++) {
		const uint64_t *area = &words.items[i];

		if (v8_is_address(area[0]) && v8_is_address(area[1]) && v8_is_address(area[2]) &&
		    area[0] <= area[1] && area[1] <= area[2] &&
		    v8_page_of(area[0]) == v8_page_of(area[2] - 1) &&
		    !vec_push(&walking->unused, (struct unused){ area[1], area[2] }))
			err = -ENOMEM;
	}
	vec_free(&words);
	return err;
}

/* A young page is filled in order, so there all that follows is unused too. */
static struct unused unused_in(const struct walking *walking, const struct v8_page *page)
{
	vec_for_each(unused, &walking->unused)
		if (unused->start >= page->start && unused->start < page->end)
			return (struct unused){ unused->start,
						page->is_young ? page->end : unused->end };
	return (struct unused){};
}

/* What is no object, such as room that another thread is about to fill, is passed word by word. */
static int walk_page(struct v8_walk *walk, const struct walking *walking,
		     const struct v8_page *page)
{
	size_t held = MIN(page->end - page->start, V8_PAGE_ALIGNMENT) / WORD;
	struct unused unused = unused_in(walking, page);
	uint64_t *words = walking->words;
	int result = 0;

	if (memory_read(walk->source->memory, page->start, words, held * WORD)) {
		walk->met_scavenge |= page->is_young;
		walk->met_major_collection |= !page->is_young;
		return 0;
	}
	for (size_t at = 0; at < held && !result;) {
		uint64_t address = page->start + at * WORD;
		struct v8_object object = { address + 1, words + at };

		if ((address >= unused.start && address < unused.end) ||
		    !v8_object_measure(walk->shapes, &object, held - at, page->end - address) ||
		    (at && object.size > (held - at) * WORD)) {
			at++;
			continue;
		}
		if (object.shape.kind != V8_KIND_FREE)
			result = walk->visit(walk->context, &object);
		at += object.size / WORD;
	}
	return result;
}

static int walk_generation(struct v8_walk *walk, const struct walking *walking, bool is_young)
{
	int result = 0;

	vec_for_each(page, &walking->pages)
		if (!result && page->is_young == is_young && !page->is_idle)
			result = walk_page(walk, walking, page);
	return result;
}

int v8_walk(struct v8_walk *walk)
{
	const struct v8_source *source = walk->source;
	struct walking walking = { .words = malloc(V8_PAGE_ALIGNMENT) };
	struct v8_epoch before, after;
	int result = walking.words
			     ? v8_source_list_pages(source, clock_monotonic() + source->patience_ns,
						    &before, &walking.pages)
			     : -ENOMEM;

	/* The young come first, since they are the first to move. */
	result = result ?: find_unused(source, &walking) ?: walk_generation(walk, &walking, true) ?: walk_generation(walk, &walking, false);
	if (!result) {
		after = before;
		walk->met_scavenge |= !v8_epoch_holds(source->memory, &source->spaces, &before);
		v8_epoch_read(source->memory, &source->spaces, &after);
		walk->met_major_collection |= after.major_collections != before.major_collections;
	}
	vec_free(&walking.pages);
	vec_free(&walking.unused);
	free(walking.words);
	return result;
}
