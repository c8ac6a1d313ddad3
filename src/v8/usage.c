#include "v8/usage.h"

#define WORD 8
/* How far into each of V8's structures its fields are looked for. */
#define SPACE_SIZE 384
#define LIMITS_WITHIN 384
#define POINTERS_WITHIN 2304
#define ALLOCATOR_POINTER_WITHIN 640
#define ALLOCATOR_WITHIN 768
#define ALLOCATOR_SIZE 256
#define ALLOCATORS_SIZE 1024
#define YOUNG_FIELDS_WITHIN 128

#define SPACE_COMMITTED 24
#define LARGEST_PAGE_HEADER (16 * KIB)
#define LARGEST_HEAP (1ULL << 42)
/* An area is its start, its top and its limit. */
#define AREA_SIZE (3 * WORD)

struct v8_space_kind {
	const char *name;
	bool is_large, is_young;
};

#define PAGED(name)                                                                                \
	{                                                                                          \
		name                                                                               \
	}
#define LARGE(name)                                                                                \
	{                                                                                          \
		name "large_object", true                                                          \
	}
#define YOUNG_LARGE                                                                                \
	{                                                                                          \
		"new_large_object", true, true                                                     \
	}

/* How many spaces a heap has beside the young one, by the version of Node. */
enum {
	SPACES_IN_20 = 5,
	SPACES_UP_TO_18,
	SPACES_FROM_22,
};

/* In the order of their ids. */
static const struct v8_space_kind kinds_by_count[MAX_USAGE_SPACES][MAX_USAGE_SPACES - 1] = {
	[SPACES_UP_TO_18] = { PAGED("old"), PAGED("code"), PAGED("map"), LARGE(""), LARGE("code_"),
			      YOUNG_LARGE },
	[SPACES_IN_20] = { PAGED("old"), PAGED("code"), YOUNG_LARGE, LARGE(""), LARGE("code_") },
	[SPACES_FROM_22] = { PAGED("old"), PAGED("code"), PAGED("trusted"), YOUNG_LARGE, LARGE(""),
			     LARGE("code_"), LARGE("trusted_") },
};

static uint64_t old_space(const struct v8_meter *meter)
{
	return meter->spaces.spaces[0];
}

static int compare_spaces(const void *left, const void *right, void *reader)
{
	uint32_t a = v8_space_id(reader, *(const uint64_t *)left);
	uint32_t b = v8_space_id(reader, *(const uint64_t *)right);

	return COMPARE(a, b);
}

/* It starts with a vtable, the number of its categories, and that of the last. */
static bool is_free_list(struct v8_heap *reader, uint64_t list)
{
	return v8_is_address(list) && v8_is_address(v8_word_at(reader, list)) &&
	       v8_u32_at(reader, list + WORD) &&
	       v8_u32_at(reader, list + WORD) == v8_u32_at(reader, list + WORD + 4) + 1;
}

/* The room in one page, then the space's capacity, its greatest so far, and its size. */
static bool are_totals(struct v8_heap *reader, uint64_t space, uint32_t at)
{
	uint64_t room = v8_word_at(reader, space + at);
	uint64_t capacity = v8_word_at(reader, space + at + WORD);

	return room < V8_PAGE_ALIGNMENT && room >= V8_PAGE_ALIGNMENT - LARGEST_PAGE_HEADER &&
	       capacity >= room && capacity <= v8_word_at(reader, space + SPACE_COMMITTED) &&
	       capacity <= v8_word_at(reader, space + at + 2 * WORD) &&
	       v8_word_at(reader, space + at + 3 * WORD) <= capacity;
}

static bool derive_paged(struct v8_heap *reader, struct v8_meter *meter)
{
	for (uint32_t at = SPACE_COMMITTED; at < SPACE_SIZE - 3 * WORD && !meter->size;
	     at += WORD) {
		if (is_free_list(reader, v8_word_at(reader, old_space(meter) + at)))
			meter->free_list = at;
		if (are_totals(reader, old_space(meter), at))
			meter->size = at + 3 * WORD;
	}
	/* Only a space of ordinary pages has a free list, which checks the table of kinds. */
	for (size_t i = 0; i < meter->spaces.count; i++) {
		uint64_t list = v8_word_at(reader, meter->spaces.spaces[i] + meter->free_list);

		if (!meter->kinds[i].is_large && !is_free_list(reader, list))
			return false;
	}
	return meter->size;
}

static bool is_pages(uint64_t bytes)
{
	return bytes && bytes < LARGEST_HEAP && bytes % V8_PAGE_ALIGNMENT == 0;
}

/* What follows the young space's halves. */
static uint64_t young_fields(const struct v8_spaces *spaces)
{
	return spaces->from_space + (spaces->from_space - spaces->to_space);
}

/* From Node 24 that has its least and greatest capacity, one other word, and the present one. */
static uint64_t find_young_capacity(struct v8_heap *reader, const struct v8_spaces *spaces)
{
	uint64_t start = young_fields(spaces);

	for (uint64_t at = start; at < start + YOUNG_FIELDS_WITHIN; at += WORD) {
		uint64_t least = v8_word_at(reader, at), greatest = v8_word_at(reader, at + WORD);
		uint64_t capacity = v8_word_at(reader, at + 3 * WORD);

		if (is_pages(least) && is_pages(greatest) && is_pages(capacity) &&
		    least <= capacity && capacity <= greatest)
			return at + 3 * WORD;
	}
	return spaces->to_space + SPACE_COMMITTED;
}

/* The limit on the heap and its embedder together is twice the old generation's. */
static bool is_limit(struct v8_heap *reader, uint64_t address, uint32_t distance_to_double)
{
	uint64_t limit = v8_word_at(reader, address);

	return limit >= MIB && limit < LARGEST_HEAP &&
	       v8_word_at(reader, address + distance_to_double) == 2 * limit;
}

/* Up to Node 24 the limits are in the heap, and the bytes outside it are counted soon after. */
static bool find_limit_in_heap(struct v8_heap *reader, struct v8_meter *meter)
{
	for (uint64_t at = meter->isolate.heap; at < meter->isolate.heap + LIMITS_WITHIN;
	     at += WORD) {
		if (is_limit(reader, at, 2 * WORD) && v8_word_at(reader, at + 3 * WORD) >= MIB) {
			meter->old_limit = at;
			meter->external = at + 9 * WORD;
			return true;
		}
	}
	return false;
}

/* Later they have an object that points back at the heap, which starts with those bytes. */
static void find_limit_apart(struct v8_heap *reader, struct v8_meter *meter)
{
	uint64_t heap = meter->isolate.heap;

	for (uint64_t at = heap; at < heap + POINTERS_WITHIN && !meter->old_limit; at += WORD) {
		uint64_t limits = v8_word_at(reader, at);

		if (v8_is_address(limits) && v8_word_at(reader, limits) == heap &&
		    is_limit(reader, limits + 2 * WORD, 6 * WORD))
			meter->old_limit = limits + 2 * WORD;
	}
	if (meter->old_limit && v8_word_at(reader, heap + WORD) == meter->isolate.address)
		meter->external = heap;
}

/* The old space's area is in the isolate, next to the young one's. */
static uint64_t find_isolate_areas(struct v8_heap *reader, const struct v8_isolate *isolate,
				   uint64_t start, uint64_t size)
{
	for (uint64_t at = start; at < start + size; at += WORD) {
		uint64_t area = v8_word_at(reader, at);

		if (area > isolate->address && area < isolate->heap && v8_is_address(area))
			return area - AREA_SIZE;
	}
	return 0;
}

/* From Node 22 each space has an allocator, which names the heap and it. They lie in a row. */
static void find_allocators(struct v8_heap *reader, struct v8_meter *meter)
{
	uint64_t heap = meter->isolate.heap;

	for (uint64_t field = heap; field < heap + ALLOCATOR_POINTER_WITHIN; field += WORD) {
		uint64_t row = v8_word_at(reader, field);

		for (uint64_t at = row; v8_is_address(row) && at < row + ALLOCATOR_WITHIN;
		     at += WORD) {
			if (v8_word_at(reader, at) != heap ||
			    v8_word_at(reader, at + WORD) != old_space(meter))
				continue;
			meter->isolate_areas =
				find_isolate_areas(reader, &meter->isolate, at, ALLOCATOR_SIZE);
			if (meter->isolate_areas) {
				meter->allocators = at;
				return;
			}
		}
	}
	meter->isolate_areas =
		find_isolate_areas(reader, &meter->isolate, old_space(meter), meter->size);
}

int v8_meter_derive(struct v8_heap *reader, const struct v8_isolate *isolate,
		    struct v8_meter *meter, struct error *error)
{
	struct v8_spaces *spaces = &meter->spaces;
	int err;

	*meter = (struct v8_meter){ *isolate };
	err = v8_spaces_derive(reader, isolate->heap, spaces, error);
	if (err)
		return err;
	if (spaces->count >= MAX_USAGE_SPACES || !kinds_by_count[spaces->count]->name ||
	    !spaces->current_page)
		return fail(error, -ENOTSUP, "its heap's spaces were not recognised");
	meter->kinds = kinds_by_count[spaces->count];
	qsort_r(spaces->spaces, spaces->count, sizeof(*spaces->spaces), compare_spaces, reader);
	if (!derive_paged(reader, meter))
		return fail(error, -ENOTSUP, "its heap's totals were not recognised");
	meter->young_capacity = find_young_capacity(reader, spaces);
	if (!find_limit_in_heap(reader, meter))
		find_limit_apart(reader, meter);
	find_allocators(reader, meter);
	return 0;
}

/* Room that the thread has taken from a space and has yet to fill. */
struct area {
	uint64_t space, top, limit;
};

struct reading {
	struct v8_heap reader;
	const struct v8_meter *meter;
	struct area areas[2 * MAX_USAGE_SPACES];
	size_t area_count;
};

/* An area that is not in use is all zeroes, so they are looked for anew each time. */
static void collect_areas(struct reading *reading, uint64_t start, size_t size)
{
	uint64_t words[ALLOCATORS_SIZE / WORD];

	if (!start || memory_read(reading->reader.memory, start, words, size))
		return;
	for (const uint64_t *area = words; area + 3 <= words + size / WORD; area++) {
		if (!v8_is_address(area[0]) || !v8_is_address(area[1]) || !v8_is_address(area[2]) ||
		    area[0] > area[1] || area[1] > area[2] || area[0] == v8_page_of(area[0]) ||
		    v8_page_of(area[0]) != v8_page_of(area[2] - 1) ||
		    reading->area_count == ARRAY_SIZE(reading->areas))
			continue;
		reading->areas[reading->area_count] =
			(struct area){ v8_space_of(&reading->reader, &reading->meter->spaces,
						   area[0]),
				       area[1], area[2] };
		reading->area_count += v8_space_heap(&reading->reader,
						     reading->areas[reading->area_count].space) ==
				       reading->meter->isolate.heap;
	}
}

static struct area area_of(const struct reading *reading, uint64_t space)
{
	for (size_t i = 0; i < reading->area_count; i++)
		if (reading->areas[i].space == space)
			return reading->areas[i];
	return (struct area){};
}

/* Its total follows its pointer to the categories. */
static uint64_t free_bytes(struct v8_heap *reader, uint64_t list, bool has_allocators)
{
	uint64_t categories = list + 3 * WORD;

	/* Up to Node 20, the count of wasted bytes comes first. */
	if (!has_allocators)
		categories += WORD;
	return v8_word_at(reader, categories + WORD);
}

static void read_paged(struct reading *reading, uint64_t space, struct v8_space_usage *usage)
{
	const struct v8_meter *meter = reading->meter;
	struct v8_heap *reader = &reading->reader;
	uint64_t size = v8_word_at(reader, space + meter->size);
	struct area area = area_of(reading, space);
	/* Up to Node 20, V8's own statistics count that room as used. */
	uint64_t unfilled = meter->allocators ? area.limit - area.top : 0;

	usage->used = size - MIN(size, unfilled);
	usage->available = free_bytes(reader, v8_word_at(reader, space + meter->free_list),
				      meter->allocators) +
			   unfilled;
}

/* After its list of pages it has their size again, their count, and the size of its objects. */
static bool read_large(struct reading *reading, uint64_t space, struct v8_space_usage *usage)
{
	uint64_t list = space + reading->meter->spaces.first_page;

	for (uint64_t at = list; usage->total && at < space + SPACE_SIZE; at += WORD) {
		if (v8_word_at(&reading->reader, at) == usage->total) {
			usage->used = v8_word_at(&reading->reader, at + 2 * WORD);
			return true;
		}
	}
	return !usage->total;
}

/* Between two areas, the space itself notes how far its page is filled. */
static uint64_t young_top(struct reading *reading, const struct v8_page *page)
{
	const struct v8_spaces *spaces = &reading->meter->spaces;
	uint64_t top = area_of(reading, spaces->to_space).top, fields = young_fields(spaces);

	if (top)
		return top;
	for (uint64_t at = fields; at < fields + YOUNG_FIELDS_WITHIN; at += WORD) {
		uint64_t word = v8_word_at(&reading->reader, at);

		if (word >= page->start && word <= page->end)
			top = MAX(top, word);
	}
	return top;
}

static bool read_young(struct reading *reading, struct v8_space_usage *usage)
{
	const struct v8_spaces *spaces = &reading->meter->spaces;
	struct v8_heap *reader = &reading->reader;
	uint64_t top, capacity;
	struct v8_page page;

	if (!reading->meter->isolate_areas)
		collect_areas(reading, spaces->to_space - SPACE_SIZE, SPACE_SIZE);
	if (v8_young_position(reader->memory, spaces, &page, &usage->used))
		return false;
	/* A busy thread may have moved on by a page meanwhile. */
	top = young_top(reading, &page);
	if (top >= page.start && top <= page.end)
		usage->used += top - page.start;
	capacity = v8_word_at(reader, reading->meter->young_capacity) / V8_PAGE_ALIGNMENT *
		   (page.end - page.start);
	usage->name = "new";
	usage->total = v8_word_at(reader, spaces->to_space + SPACE_COMMITTED) +
		       v8_word_at(reader, spaces->from_space + SPACE_COMMITTED);
	usage->available = capacity - MIN(capacity, usage->used);
	return true;
}

static bool read_spaces(struct reading *reading, struct v8_usage *usage)
{
	const struct v8_meter *meter = reading->meter;
	const struct v8_space_usage *young = usage->spaces;
	uint64_t young_capacity;

	if (!read_young(reading, &usage->spaces[usage->space_count++]))
		return false;
	/* Large young objects may fill as much. From Node 20 that is with the pages' headers. */
	young_capacity = meter->kinds == kinds_by_count[SPACES_UP_TO_18]
				 ? young->used + young->available
				 : v8_word_at(&reading->reader, meter->young_capacity);
	for (size_t i = 0; i < meter->spaces.count; i++) {
		struct v8_space_usage *space = &usage->spaces[usage->space_count++];
		uint64_t address = meter->spaces.spaces[i];

		if (v8_space_heap(&reading->reader, address) != meter->isolate.heap)
			return false;
		space->name = meter->kinds[i].name;
		space->total = v8_word_at(&reading->reader, address + SPACE_COMMITTED);
		if (!meter->kinds[i].is_large)
			read_paged(reading, address, space);
		else if (!read_large(reading, address, space))
			return false;
		if (meter->kinds[i].is_young)
			space->available = young_capacity - MIN(young_capacity, space->used);
		else
			usage->old_used += space->used;
	}
	return true;
}

static bool add_up(struct v8_usage *usage)
{
	for (size_t i = 0; i < usage->space_count; i++) {
		const struct v8_space_usage *space = &usage->spaces[i];

		if (space->total > LARGEST_HEAP || space->used > space->total ||
		    space->available > LARGEST_HEAP)
			return false;
		usage->total += space->total;
		usage->used += space->used;
	}
	return true;
}

static uint64_t read_bytes(struct memory *memory, uint64_t address)
{
	uint64_t bytes;

	return !address || memory_read(memory, address, &bytes, WORD) || bytes > LARGEST_HEAP
		       ? 0
		       : bytes;
}

uint64_t v8_external_read(struct memory *memory, const struct v8_meter *meter)
{
	return read_bytes(memory, meter->external);
}

int v8_usage_read(struct memory *memory, const struct v8_meter *meter, struct v8_usage *usage)
{
	struct reading reading = { { memory }, meter };
	int err;

	*usage = (struct v8_usage){};
	err = v8_epoch_read(memory, &meter->spaces, &usage->epoch);
	if (err)
		return err;
	collect_areas(&reading, meter->isolate_areas, 3 * AREA_SIZE);
	collect_areas(&reading, meter->allocators, ALLOCATORS_SIZE);
	if (!read_spaces(&reading, usage) || !add_up(usage))
		return -EAGAIN;
	usage->old_limit = read_bytes(memory, meter->old_limit);
	usage->external = v8_external_read(memory, meter);
	return v8_epoch_holds(memory, &meter->spaces, &usage->epoch) ? 0 : -EAGAIN;
}
