#include "v8/census/copy.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"

#define WORD 8
#define BLOCK_SIZE 4096UL
#define BLOCK_WORDS (BLOCK_SIZE / WORD)
#define COLLECTION_POLL (200 * MICROSECOND)

/* Within this file -EAGAIN asks for another round, and -ESTALE for a fresh start. */

struct v8_copied_page *v8_copy_find_page(struct v8_copy *copy, uint64_t address)
{
	struct v8_copied_page *page = table_find(&copy->pages, &(uint64_t){ v8_page_of(address) });

	if (page)
		copy->cache[address / V8_PAGE_ALIGNMENT % V8_COPY_CACHE] =
			table_index(&copy->pages, page) + 1;
	return page;
}

static int read_copy(struct memory *memory, uint64_t address, void *out, size_t size)
{
	struct v8_copy *copy = container_of(memory, struct v8_copy, memory);
	const struct v8_copied_page *page = v8_copy_page(copy, address);

	if (!page || !page->words || address < page->base ||
	    address - page->base + size > page->word_count * WORD)
		return memory_read(copy->source->outside, address, out, size);
	memcpy(out, (char *)page->words + (address - page->base), size);
	return 0;
}

static void empty_page(struct v8_copied_page *page)
{
	free(page->words);
	free(page->marks);
	free(page->points_at_young);
	*page = (struct v8_copied_page){ page->address, page->page, .listing = page->listing };
}

static bool size_page(struct v8_copied_page *page)
{
	uint64_t base = page->page.start / BLOCK_SIZE * BLOCK_SIZE;
	size_t blocks = (page->page.end - base + BLOCK_SIZE - 1) / BLOCK_SIZE;

	if (page->words && page->base == base && page->word_count == blocks * BLOCK_WORDS)
		return true;
	empty_page(page);
	page->base = base;
	page->word_count = blocks * BLOCK_WORDS;
	page->words = malloc(blocks * BLOCK_SIZE);
	/* Objects start only within the first 256 KiB. */
	page->marks = calloc(V8_PAGE_ALIGNMENT / WORD / 64, WORD);
	page->points_at_young = calloc(blocks, sizeof(bool));
	return page->words && page->marks && page->points_at_young;
}

/* A page that is not known to be old counts as young. */
static bool points_at_young(struct v8_copy *copy, const uint64_t *block)
{
	uint64_t last_old = 0;

	for (size_t i = 0; i < BLOCK_WORDS; i++) {
		const struct v8_copied_page *page;

		if (!v8_is_pointer(block[i]) || v8_page_of(block[i]) == last_old)
			continue;
		page = v8_copy_page(copy, block[i]);
		if (!page || page->page.is_young)
			return true;
		last_old = page->address;
	}
	return false;
}

static int read_blocks(struct v8_copy *copy, struct v8_copied_page *page, size_t first, size_t end)
{
	if (memory_read(copy->source->memory, page->base + first * BLOCK_SIZE,
			page->words + first * BLOCK_WORDS, (end - first) * BLOCK_SIZE))
		return page->page.is_young ? -EAGAIN : -ESTALE;
	for (size_t i = first; i < end && !page->page.is_young; i++)
		page->points_at_young[i] = points_at_young(copy, page->words + i * BLOCK_WORDS);
	return 0;
}

static int read_page(struct v8_copy *copy, struct v8_copied_page *page)
{
	int err = size_page(page) ? read_blocks(copy, page, 0, page->word_count / BLOCK_WORDS)
				  : -ENOMEM;

	page->reading = err ? 0 : copy->round;
	return err;
}

static int check_epoch(const struct v8_copy *copy)
{
	return v8_epoch_holds(copy->source->memory, &copy->source->spaces, &copy->epoch) ? 0
											 : -EAGAIN;
}

static int read_noted_blocks(struct v8_copy *copy)
{
	table_for_each(struct v8_copied_page, page, &copy->pages) {
		size_t blocks =
			page->reading && !page->page.is_young ? page->word_count / BLOCK_WORDS : 0;

		for (size_t first = 0, end; first < blocks; first = end + 1) {
			int err;

			for (end = first; end < blocks && page->points_at_young[end];)
				end++;
			err = end > first ? read_blocks(copy, page, first, end) : 0;
			if (err)
				return err;
		}
	}
	return 0;
}

/* Outside JavaScript's frames there are only leftovers, which would keep garbage alive. */
static int read_stack(struct v8_copy *copy)
{
	const struct v8_source *source = copy->source;
	uint64_t end = v8_entry_frame(source->memory, &copy->roots[V8_ROOT_ISOLATE],
				      source->stack_start, source->stack_end);

	return v8_words_read(source->memory, source->stack_start, end ?: source->stack_start,
			     &copy->roots[V8_ROOT_STACK]);
}

static int read_roots(struct v8_copy *copy)
{
	const struct v8_source *source = copy->source;

	copy->roots[V8_ROOT_HANDLE].count = 0;
	return v8_words_read(source->memory, source->isolate.address, source->isolate.heap, &copy->roots[V8_ROOT_ISOLATE])
		       ?: read_stack(copy)
		       ?: v8_isolate_strong_handles(source->memory, &source->isolate,
						    &copy->roots[V8_ROOT_HANDLE]);
}

/* Enters the listed pages, and forgets the reading of each old one that has changed. */
static int note_listed(struct v8_copy *copy)
{
	vec_for_each(listed, &copy->listed) {
		struct v8_copied_page *page =
			table_get(&copy->pages, &(uint64_t){ v8_page_of(listed->start) });
		bool was_old;

		if (!page)
			return -ENOMEM;
		was_old = !page->page.is_young && (page->listing || page->is_read_only);
		page->is_read_only = false;
		/* What pointed into it was not noted. */
		if (was_old && listed->is_young)
			return -ESTALE;
		if (listed->is_young != page->page.is_young || listed->end != page->page.end ||
		    (!listed->is_young && listed->usage != page->page.usage))
			page->reading = 0;
		page->page = *listed;
		page->listing = copy->round;
	}
	return 0;
}

/* Room that was handed out earlier fills with no change in the page's usage. */
static void note_allocation_points(struct v8_copy *copy)
{
	table_for_each(struct v8_copied_page, page, &copy->pages) {
		if (page->is_being_filled)
			page->reading = 0;
		page->is_being_filled = false;
	}
	vec_for_each(word, &copy->roots[V8_ROOT_ISOLATE]) {
		struct v8_copied_page *page =
			v8_is_address(*word) ? v8_copy_page(copy, *word) : NULL;

		if (page && !page->page.is_young) {
			page->is_being_filled = true;
			page->reading = 0;
		}
	}
}

/* What the isolate points at outside its own pages is in the read-only space. */
static int note_read_only_pages(struct v8_copy *copy)
{
	vec_for_each(word, &copy->roots[V8_ROOT_ISOLATE]) {
		struct v8_copied_page *page;

		if (!v8_is_pointer(*word) || v8_copy_page(copy, *word))
			continue;
		page = table_get(&copy->pages, &(uint64_t){ v8_page_of(*word) });
		if (!page)
			return -ENOMEM;
		page->is_read_only = true;
	}
	return 0;
}

/* Scavenges do not stop this, since what it reads is of use to later rounds. */
static int read_old_pages(struct v8_copy *copy)
{
	vec_for_each(listed, &copy->listed) {
		struct v8_copied_page *page = v8_copy_page(copy, listed->start);
		struct v8_epoch now = copy->epoch;
		int err;

		if (listed->is_young || page->reading)
			continue;
		v8_epoch_read(copy->source->memory, &copy->source->spaces, &now);
		err = now.major_collections == copy->epoch.major_collections ? read_page(copy, page)
									     : -ESTALE;
		if (err)
			return err;
	}
	return 0;
}

static int read_young_pages(struct v8_copy *copy)
{
	int err = 0;

	vec_for_each(listed, &copy->listed) {
		struct v8_copied_page *page = v8_copy_page(copy, listed->start);

		if (!err && listed->is_young && !listed->is_idle && page->reading != copy->round)
			err = check_epoch(copy) ?: read_page(copy, page);
	}
	return err;
}

/* The start of the young page that was being filled at the last listing. */
static uint64_t newest_page(const struct v8_copy *copy)
{
	uint64_t start = 0;

	vec_for_each(listed, &copy->listed)
		if (listed->is_young && !listed->is_idle)
			start = listed->start;
	return start;
}

static int list_again(struct v8_copy *copy, __typeof__(v8_pages_list) *list)
{
	return list(copy->source->memory, &copy->source->spaces, &copy->listed)
		       ?: check_epoch(copy)
		       ?: note_listed(copy);
}

/*
 * An object that was read can point at any that was allocated before that moment. So this follows
 * the allocation, page by page, until it has caught up.
 */
static int catch_up_with_young(struct v8_copy *copy)
{
	for (;;) {
		uint64_t newest = newest_page(copy);
		int err = read_young_pages(copy) ?: list_again(copy, v8_pages_list_to_space);

		if (err || !newest || newest_page(copy) == newest)
			return err;
		v8_copy_page(copy, newest)->reading = 0;
	}
}

/* Such as the new table of a Map that has just grown. */
static int read_new_pages(struct v8_copy *copy)
{
	int err = list_again(copy, v8_pages_list);

	vec_for_each(listed, &copy->listed) {
		struct v8_copied_page *page = err ? NULL : v8_copy_page(copy, listed->start);

		if (page && listed->is_large && page->reading != copy->round &&
		    (listed->is_young || !page->reading))
			err = read_page(copy, page);
	}
	return err;
}

static int run_round(struct v8_copy *copy, bool is_first)
{
	int err = read_roots(copy) ?: read_noted_blocks(copy) ?: list_again(copy, v8_pages_list);

	if (!err && is_first)
		err = note_read_only_pages(copy);
	if (err)
		return err;
	note_allocation_points(copy);
	err = read_old_pages(copy);
	/* The first round is long, and what it read first is stale by its end. */
	if (err || is_first)
		return err ?: -EAGAIN;
	return catch_up_with_young(copy) ?: read_new_pages(copy) ?: check_epoch(copy);
}

static int wait_for_epoch(const struct v8_source *source, uint64_t deadline, struct v8_epoch *epoch)
{
	int err;

	while ((err = v8_epoch_read(source->memory, &source->spaces, epoch)) == -EBUSY) {
		if (clock_monotonic() >= deadline)
			return -EAGAIN;
		usleep(COLLECTION_POLL / MICROSECOND);
	}
	return err;
}

int v8_source_list_pages(const struct v8_source *source, uint64_t deadline, struct v8_epoch *epoch,
			 v8_pages *pages)
{
	int err;

	do {
		err = wait_for_epoch(source, deadline, epoch)
			      ?: v8_pages_list(source->memory, &source->spaces, pages);
		if (!err && !v8_epoch_holds(source->memory, &source->spaces, epoch))
			err = -EAGAIN;
	} while (err == -EAGAIN && clock_monotonic() < deadline);
	return err;
}

/* Keeps the room that was allocated, so that the next try is quicker. */
static void start_afresh(struct v8_copy *copy)
{
	table_for_each(struct v8_copied_page, page, &copy->pages) {
		if (page->is_read_only)
			continue;
		if (page->listing + 1 < copy->round)
			empty_page(page);
		page->listing = page->reading = 0;
		page->page.is_young = true;
	}
}

static bool has_old_pages(const struct v8_copy *copy)
{
	table_for_each(struct v8_copied_page, page, &copy->pages)
		if (page->reading && !page->page.is_young)
			return true;
	return false;
}

static int run_rounds(struct v8_copy *copy)
{
	uint64_t deadline = clock_monotonic() + copy->source->patience_ns;
	bool is_first;
	int err;

	do {
		uint32_t major_collections = copy->epoch.major_collections;

		err = wait_for_epoch(copy->source, deadline, &copy->epoch);
		if (err)
			return err;
		if (copy->epoch.major_collections != major_collections)
			start_afresh(copy);
		copy->round++;
		is_first = !has_old_pages(copy);
		err = run_round(copy, is_first);
		if (err == -ESTALE) {
			start_afresh(copy);
			err = -EAGAIN;
		}
	} while (err == -EAGAIN &&
		 (clock_monotonic() < deadline || (is_first && has_old_pages(copy))));
	return err;
}

int v8_copy_take(const struct v8_source *source, struct v8_copy **copy)
{
	struct v8_copy *made = calloc(1, sizeof(*made));
	int err;

	if (!made)
		return -ENOMEM;
	made->memory.read = read_copy;
	made->source = source;
	made->pages = TABLE_OF(struct v8_copied_page, address);
	err = run_rounds(made);
	if (err) {
		v8_copy_free(made);
		return err;
	}
	table_for_each(struct v8_copied_page, page, &made->pages)
		if (page->words && (page->listing != made->round ||
				    (page->page.is_young && page->reading != made->round)))
			empty_page(page);
	*copy = made;
	return 0;
}

void v8_copy_free(struct v8_copy *copy)
{
	if (!copy)
		return;
	table_for_each(struct v8_copied_page, page, &copy->pages)
		empty_page(page);
	table_free(&copy->pages);
	array_for_each(roots, copy->roots)
		vec_free(roots);
	vec_free(&copy->listed);
	free(copy);
}
