#include "v8/census/trace.h"

#include <string.h>

#include "v8/properties.h"

#define WORD 8
/* The first field of a WeakRef, which is its target, or of a WeakMap, which is its table. */
#define FIRST_FIELD_SLOT 3
/* After a hash table's map, length and three counts. */
#define FIRST_ENTRY_SLOT 5
#define ALLOCATION_SITE_NEXT_SLOT 5
/* Where each entry's value keeps the next one's key, the rest after so many count as alive. */
#define MAX_WEAK_ROUNDS 64
#define PREFETCH_DISTANCE 8

void v8_graph_init(struct v8_graph *graph, struct v8_copy *copy)
{
	graph->copy = copy;
	graph->shapes.reader = (struct v8_heap){ &copy->memory, copy->source->layout };
	graph->shapes.objects = copy->source->objects;
	memset(graph->shapes.cache, 0, sizeof(graph->shapes.cache));
	graph->weak_table_type = V8_NO_TYPE;
}

static const uint64_t *words_at(const struct v8_copied_page *page, uint64_t word)
{
	if (!page || !page->words || word < page->page.start || word >= page->page.end)
		return NULL;
	return page->words + (word - page->base) / WORD;
}

bool v8_graph_object(struct v8_graph *graph, uint64_t word, struct v8_object *object)
{
	const struct v8_copied_page *page =
		v8_is_pointer(word) ? v8_copy_page(graph->copy, word) : NULL;
	uint64_t room;

	*object = (struct v8_object){ word, words_at(page, word) };
	if (!page || !object->words)
		return false;
	room = page->page.end - (word - 1);
	return v8_object_measure(&graph->shapes, object, room / WORD, room) &&
	       object->shape.kind != V8_KIND_FREE;
}

static uint64_t *mark_word(const struct v8_copied_page *page, uint64_t word)
{
	return &page->marks[word % V8_PAGE_ALIGNMENT / WORD / 64];
}

static uint64_t mark_bit(uint64_t word)
{
	return 1ULL << (word / WORD % 64);
}

bool v8_graph_is_marked(struct v8_graph *graph, uint64_t word)
{
	const struct v8_copied_page *page =
		v8_is_pointer(word) ? v8_copy_page(graph->copy, word) : NULL;

	return words_at(page, word) && *mark_word(page, word) & mark_bit(word);
}

/*
 * shift() moves the start of an array's elements and leaves a filler behind. An array and its
 * elements may have been copied on either side of that.
 */
static uint64_t find_elements(struct v8_graph *graph, uint64_t word)
{
	const struct v8_copied_page *page = v8_copy_page(graph->copy, word);
	const uint64_t *words = words_at(page, word);
	struct v8_object object;

	if (!words || v8_graph_object(graph, word, &object))
		return word;
	for (uint64_t at = word; object.shape.kind == V8_KIND_FREE && object.size;) {
		at += object.size;
		if (v8_graph_object(graph, at, &object) && object.shape.kind == V8_KIND_STORAGE)
			return at;
	}
	for (uint64_t at = word; !object.shape.map && at > page->page.start; at -= WORD)
		if (v8_graph_object(graph, at, &object) && object.shape.kind == V8_KIND_STORAGE &&
		    at + object.size > word)
			return at;
	return word;
}

static bool is_weak_field(struct v8_graph *graph, const struct v8_object *object, size_t slot)
{
	const struct v8_object_layout *layout = graph->shapes.objects;
	int type = object->shape.type;

	if (type == graph->weak_table_type)
		return slot >= FIRST_ENTRY_SLOT && (slot - FIRST_ENTRY_SLOT) % 2 == 0;
	if (type == layout->type.weak_ref)
		return slot == FIRST_FIELD_SLOT;
	if (type == layout->type.weak_cell)
		return slot - layout->weak_cell_target / WORD < 2;
	if (type == layout->type.allocation_site)
		return slot == ALLOCATION_SITE_NEXT_SLOT;
	/* The list of all native contexts runs through them. */
	return type == layout->type.native_context &&
	       v8_type(&graph->shapes.reader, object->words[slot]) == type;
}

uint64_t v8_graph_reference(struct v8_graph *graph, const struct v8_object *object, size_t slot)
{
	uint64_t word = object->words[slot];

	if (!v8_is_pointer(word) || (slot && is_weak_field(graph, object, slot)))
		return 0;
	if (slot == V8_ELEMENTS_SLOT && object->shape.type == graph->shapes.objects->type.array)
		return find_elements(graph, word);
	return word;
}

void v8_trace_begin(struct v8_trace *trace)
{
	table_for_each(struct v8_copied_page, page, &trace->graph->copy->pages)
		if (page->marks)
			memset(page->marks, 0, V8_PAGE_ALIGNMENT / WORD / 8);
}

void v8_trace_end(struct v8_trace *trace)
{
	vec_free(&trace->next);
	vec_free(&trace->current);
	vec_free(&trace->internal);
	vec_free(&trace->weak_entries);
}

static int discover(struct v8_trace *trace, struct v8_arrival arrival)
{
	const struct v8_copied_page *page = v8_copy_page(trace->graph->copy, arrival.object);
	uint64_t *marks;

	if (!words_at(page, arrival.object)) {
		trace->broken += page && page->page.is_young;
		return 0;
	}
	marks = mark_word(page, arrival.object);
	if (*marks & mark_bit(arrival.object))
		return 0;
	*marks |= mark_bit(arrival.object);
	return vec_push(&trace->next, arrival) ? 0 : -ENOMEM;
}

int v8_trace_add_root(struct v8_trace *trace, uint64_t word, uint32_t tag)
{
	struct v8_object object;

	return v8_graph_object(trace->graph, word, &object)
		       ? discover(trace, (struct v8_arrival){ word, tag })
		       : 0;
}

static void learn_weak_table(struct v8_graph *graph, const struct v8_object *object)
{
	const struct v8_object_layout *layout = graph->shapes.objects;
	struct v8_object table;

	if ((object->shape.type == layout->type.weak_map ||
	     object->shape.type == layout->type.weak_set) &&
	    graph->weak_table_type == V8_NO_TYPE &&
	    v8_graph_object(graph, v8_object_field(object, FIRST_FIELD_SLOT * WORD), &table) &&
	    table.shape.kind == V8_KIND_STORAGE)
		graph->weak_table_type = table.shape.type;
}

static int expand(struct v8_trace *trace, const struct v8_object *object,
		  const struct v8_arrival *from)
{
	uint32_t tag = trace->reach(trace->context, object, from->holder, from->slot);
	bool is_weak_table = object->shape.type == trace->graph->weak_table_type;
	int err = tag == V8_TRACE_FAILED ? -ENOMEM : 0;

	learn_weak_table(trace->graph, object);
	for (size_t slot = 0, slots = v8_object_slots(object); slot < slots && !err; slot++) {
		struct v8_arrival to = { v8_graph_reference(trace->graph, object, slot), tag,
					 slot };

		if (!to.object)
			continue;
		if (!is_weak_table || slot < FIRST_ENTRY_SLOT)
			err = discover(trace, to);
		else if (!vec_push(&trace->weak_entries,
				   (struct v8_weak_entry){ object->words[slot - 1], to }))
			err = -ENOMEM;
	}
	return err;
}

static bool is_internal(const struct v8_object *object)
{
	return object->shape.kind == V8_KIND_SYSTEM || object->shape.kind == V8_KIND_CODE;
}

static int visit(struct v8_trace *trace, const struct v8_arrival *arrival, bool defers_internal)
{
	struct v8_object object;

	if (!v8_graph_object(trace->graph, arrival->object, &object)) {
		*mark_word(v8_copy_page(trace->graph->copy, arrival->object), arrival->object) &=
			~mark_bit(arrival->object);
		trace->broken++;
		return 0;
	}
	if (defers_internal && is_internal(&object))
		return vec_push(&trace->internal, *arrival) ? 0 : -ENOMEM;
	return expand(trace, &object, arrival);
}

static int visit_levels(struct v8_trace *trace, bool defers_internal)
{
	int err = 0;

	while (trace->next.count && !err) {
		__typeof__(trace->next) spare = trace->current;
		const struct v8_arrival *arrivals = trace->next.items;

		trace->current = trace->next;
		trace->next = spare;
		trace->next.count = 0;
		for (size_t i = 0; i < trace->current.count && !err; i++) {
			uint64_t ahead =
				arrivals[MIN(i + PREFETCH_DISTANCE, trace->current.count - 1)]
					.object;

			__builtin_prefetch(
				words_at(v8_copy_page(trace->graph->copy, ahead), ahead));
			err = visit(trace, &arrivals[i], defers_internal);
		}
	}
	return err;
}

/* Discovers the values whose keys are alive. */
static int release_weak_values(struct v8_trace *trace, bool releases_all)
{
	size_t kept = 0;
	int err = 0;

	vec_for_each(entry, &trace->weak_entries) {
		if (releases_all || v8_graph_is_marked(trace->graph, entry->key))
			err = err ?: discover(trace, entry->value);
		else
			trace->weak_entries.items[kept++] = *entry;
	}
	trace->weak_entries.count = kept;
	return err;
}

static int run(struct v8_trace *trace, bool defers_internal)
{
	int err, rounds = 0;

	do
		err = visit_levels(trace, defers_internal)
			      ?: release_weak_values(trace, ++rounds > MAX_WEAK_ROUNDS);
	while (!err && trace->next.count);
	return err;
}

int v8_trace_values(struct v8_trace *trace)
{
	return run(trace, true);
}

int v8_trace_everything(struct v8_trace *trace)
{
	vec_for_each(arrival, &trace->internal)
		if (!vec_push(&trace->next, *arrival))
			return -ENOMEM;
	trace->internal.count = 0;
	return run(trace, false);
}
