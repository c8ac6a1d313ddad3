#include "v8/string.h"

#include "base/text.h"

#define MAX_STRING_DEPTH 64
#define MAX_STRING_PARTS 4096
#define PIECE_UNITS 16384
#define REPLACEMENT_CHARACTER 0xfffd

struct walk {
	struct v8_heap *heap;
	v8_string_visitor *visit;
	void *context;
	unsigned parts;
};

bool v8_is_string(struct v8_heap *heap, uint64_t object)
{
	int type = v8_type(heap, object);

	return type >= 0 && type < heap->layout->type.first_nonstring;
}

uint32_t v8_string_length(struct v8_heap *heap, uint64_t string)
{
	return v8_is_string(heap, string) ? v8_field_u32(heap, string, heap->layout->string.length)
					  : 0;
}

/* Not inlined, so that the buffers are not on the stack once for each level of a tree. */
static __attribute__((noinline)) bool visit_flat(struct walk *walk, uint64_t data, bool one_byte,
						 uint64_t from, uint64_t to)
{
	uint16_t units[PIECE_UNITS];
	uint8_t bytes[PIECE_UNITS];

	for (size_t count; from < to; from += count) {
		count = MIN(to - from, PIECE_UNITS);
		if (one_byte ? memory_read(walk->heap->memory, data + from, bytes, count)
			     : memory_read(walk->heap->memory, data + from * 2, units, count * 2))
			return false;
		for (size_t i = 0; one_byte && i < count; i++)
			units[i] = bytes[i];
		if (!walk->visit(units, count, walk->context))
			return false;
	}
	return true;
}

static bool visit_range(struct walk *walk, uint64_t string, uint64_t from, uint64_t to, int depth)
{
	struct v8_heap *heap = walk->heap;
	const __typeof__(heap->layout->string) *layout = &heap->layout->string;
	int type, form;

	if (from >= to)
		return true;
	if (++depth > MAX_STRING_DEPTH || ++walk->parts > MAX_STRING_PARTS ||
	    to > v8_string_length(heap, string))
		return false;
	type = v8_type(heap, string);
	form = type & layout->representation_mask;

	if (form == layout->sequential_tag)
		return visit_flat(walk, string - 1 + layout->characters,
				  type & layout->one_byte_tag, from, to);
	if (form == layout->external_tag && !(type & layout->uncached_tag))
		return visit_flat(walk, v8_field(heap, string, layout->external_data),
				  type & layout->one_byte_tag, from, to);
	if (form == layout->thin_tag)
		return visit_range(walk, v8_field(heap, string, layout->actual), from, to, depth);
	if (form == layout->sliced_tag) {
		uint32_t offset = v8_smi(v8_field(heap, string, layout->offset));

		return visit_range(walk, v8_field(heap, string, layout->parent), from + offset,
				   to + offset, depth);
	}
	if (form == layout->cons_tag) {
		uint64_t first = v8_field(heap, string, layout->first);
		uint64_t second = v8_field(heap, string, layout->second);
		uint64_t split = v8_string_length(heap, first);

		return visit_range(walk, first, from, MIN(to, split), depth) &&
		       visit_range(walk, second, MAX(from, split) - split, MAX(to, split) - split,
				   depth);
	}
	return false;
}

bool v8_string_visit(struct v8_heap *heap, uint64_t string, uint32_t limit,
		     v8_string_visitor *visit, void *context)
{
	uint32_t length = v8_string_length(heap, string);
	uint64_t map = v8_field(heap, string, 0);

	if (!v8_is_string(heap, string) ||
	    !visit_range(&(struct walk){ heap, visit, context }, string, 0, MIN(length, limit), 0))
		return false;
	/* Had the collector moved it meanwhile, what was read could be anything. */
	v8_heap_refresh(heap);
	return v8_field(heap, string, 0) == map && v8_string_length(heap, string) == length;
}

struct encoding {
	VEC(char) text;
	uint16_t high_surrogate; /* waiting for its other half */
};

static void append(struct encoding *encoding, uint32_t code_point)
{
	encoding->text.count +=
		utf8_encode(encoding->text.items + encoding->text.count, code_point);
}

static bool encode(const uint16_t *units, size_t count, void *context)
{
	struct encoding *encoding = context;

	/* Three bytes a unit, with room for a surrogate left over and for the end. */
	if (!vec_reserve(&encoding->text, encoding->text.count + count * 3 + 8))
		return false;
	for (size_t i = 0; i < count; i++) {
		uint32_t unit = units[i], high = encoding->high_surrogate;
		bool is_high = (unit & 0xfc00) == 0xd800, is_low = (unit & 0xfc00) == 0xdc00;

		encoding->high_surrogate = is_high ? unit : 0;
		if (high && is_low) {
			append(encoding, 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)));
			continue;
		}
		if (high)
			append(encoding, REPLACEMENT_CHARACTER);
		if (!is_high)
			append(encoding, is_low || !unit ? REPLACEMENT_CHARACTER : unit);
	}
	return true;
}

char *v8_string_text(struct v8_heap *heap, uint64_t string, uint32_t limit)
{
	struct encoding encoding = {};

	if (!v8_string_visit(heap, string, limit, encode, &encoding) ||
	    !encode(NULL, 0, &encoding)) {
		vec_free(&encoding.text);
		return NULL;
	}
	if (encoding.high_surrogate)
		append(&encoding, REPLACEMENT_CHARACTER);
	encoding.text.items[encoding.text.count] = '\0';
	return realloc(encoding.text.items, encoding.text.count + 1) ?: encoding.text.items;
}
