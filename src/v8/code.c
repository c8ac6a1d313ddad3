#include "v8/code.h"

#include <stdio.h>
#include <string.h>

#include "v8/string.h"

#define WORD 8
#define PAGE 4096
#define CODE_ALIGNMENT 32
#define MAX_SCAN_STEP (32 * KIB)
#define MAX_PATTERN_LENGTH 200

/* As V8 lays out an InliningPosition. */
struct packed_inlining {
	uint64_t position;
	int32_t literal; /* negative where the function was inlined into itself */
};

struct v8_code *v8_code_new(struct v8_heap *heap, uint64_t header, uint64_t start, uint32_t size)
{
	struct v8_code *code = size && start + size > start ? malloc(sizeof(*code)) : NULL;

	if (!code)
		return NULL;
	*code = (struct v8_code){ start, size, FRAME_NATIVE, TIER_UNKNOWN, header };
	for (int i = 0; i < V8_FINGERPRINT_WORDS; i++)
		code->fingerprint[i] = v8_word_at(heap, header + i * WORD);
	return code;
}

void v8_code_free(struct v8_code *code)
{
	vec_free(&code->positions);
	vec_free(&code->inlinings);
	free(code->name);
	free(code->file);
	free(code);
}

size_t v8_code_size(const struct v8_code *code)
{
	return sizeof(*code) + code->positions.capacity * sizeof(*code->positions.items) +
	       code->inlinings.capacity * sizeof(*code->inlinings.items) +
	       (code->name ? strlen(code->name) : 0) + (code->file ? strlen(code->file) : 0);
}

bool v8_code_has_changed(struct v8_heap *heap, const struct v8_code *code)
{
	uint64_t words[V8_FINGERPRINT_WORDS];

	return !memory_read(heap->memory, code->header, words, sizeof(words)) &&
	       memcmp(words, code->fingerprint, sizeof(words)) != 0;
}

/* The Code object whose instructions follow a header at `header`, or 0. */
static uint64_t code_with_header(struct v8_heap *heap, uint64_t header, uint64_t map)
{
	const struct v8_layout *layout = heap->layout;
	int type = v8_map_type(heap, map);
	uint64_t object;

	if (!layout->code.start)
		return type == layout->type.code ? header + 1 : 0;
	if (type != layout->type.instruction_stream)
		return 0;
	object = v8_word_at(heap, header + WORD);
	if (v8_type(heap, object) != layout->type.code ||
	    v8_field(heap, object, layout->code.start) != header + layout->code.header_size)
		return 0;
	return object;
}

/* The nearest at or before `last`. Most code is small, so the steps start small. */
static uint64_t scan_back(struct v8_heap *heap, uint64_t last, uint64_t *header)
{
	uint64_t words[MAX_SCAN_STEP / WORD];
	size_t step = PAGE;

	for (*header = last; last - *header < MAX_CODE_SIZE; step = MIN(step * 2, MAX_SCAN_STEP)) {
		uint64_t base = *header / step * step;

		if (!base || memory_read(heap->memory, base, words, *header + WORD - base))
			return 0;
		for (; *header >= base; *header -= CODE_ALIGNMENT) {
			uint64_t map = words[(*header - base) / WORD];
			uint64_t object =
				v8_is_pointer(map) ? code_with_header(heap, *header, map) : 0;

			if (object)
				return object;
		}
	}
	return 0;
}

static enum tier tier_of(struct v8_heap *heap, uint64_t object)
{
	const __typeof__(heap->layout->code) *layout = &heap->layout->code;
	int32_t kind = (v8_field_u32(heap, object, layout->flags) & layout->kind_mask) >>
		       layout->kind_shift;

	if (kind == layout->baseline_kind)
		return TIER_SPARKPLUG;
	if (kind == layout->maglev_kind)
		return TIER_MAGLEV;
	return kind == layout->turbofan_kind ? TIER_TURBOFAN : TIER_UNKNOWN;
}

struct v8_code *v8_code_find(struct v8_heap *heap, uint64_t address, uint64_t *object)
{
	uint32_t header_size = heap->layout->code.header_size, size;
	uint64_t header;
	struct v8_code *code;

	if (header_size % WORD || address < PAGE + header_size)
		return NULL;
	*object = scan_back(heap, address / CODE_ALIGNMENT * CODE_ALIGNMENT - header_size, &header);
	size = v8_field_u32(heap, *object, heap->layout->code.size);
	if (!*object || address - (header + header_size) >= size || size > MAX_V8_BYTES)
		return NULL;
	code = v8_code_new(heap, header, header + header_size, size);
	if (code)
		code->tier = tier_of(heap, *object);
	return code;
}

/* Newer versions wrap the pointers that cross between trusted and untrusted memory. */
static uint64_t unwrap_shared(struct v8_heap *heap, uint64_t object)
{
	return v8_type(heap, object) == heap->layout->type.shared ? object
								  : v8_field(heap, object, WORD);
}

static bool read_inlinings(struct v8_heap *heap, struct v8_code *code, uint64_t deopt_data,
			   v8_function_finder *find, void *context)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t literals = v8_array_at(heap, deopt_data, layout->deopt.literals);
	struct v8_bytes table;
	size_t count;
	bool is_read;

	if (!v8_read_byte_array(heap, v8_array_at(heap, deopt_data, layout->deopt.inlinings),
				&table))
		return false;
	count = table.size / sizeof(struct packed_inlining);
	is_read = !(table.size % sizeof(struct packed_inlining)) && count <= MAX_INLININGS &&
		  vec_reserve(&code->inlinings, count);
	for (size_t i = 0; is_read && i < count; i++) {
		struct packed_inlining packed;
		struct v8_inlining inlining;

		memcpy(&packed, table.data + i * sizeof(packed), sizeof(packed));
		inlining =
			(struct v8_inlining){ v8_position_unpack(packed.position), code->function };
		if (packed.literal >= 0)
			inlining.function = find(
				unwrap_shared(heap, v8_array_at(heap, literals, packed.literal)),
				context);
		code->is_incomplete |= !inlining.function;
		code->inlinings.items[code->inlinings.count++] = inlining;
		/* A call is numbered after the one that holds it, so there is no cycle. */
		is_read = inlining.call.inlining < (int32_t)i;
	}
	free(table.data);
	return is_read;
}

static bool read_positions(struct v8_heap *heap, struct v8_code *code, uint64_t object)
{
	struct v8_bytes table;
	bool is_read =
		v8_read_byte_array(heap, v8_field(heap, object, heap->layout->code.positions),
				   &table) &&
		heap->position_flag_bits &&
		v8_positions_decode(table, heap->position_flag_bits, code->size,
				    code->inlinings.count, &code->positions);

	free(table.data);
	return is_read;
}

bool v8_code_read_optimized(struct v8_heap *heap, struct v8_code *code, uint64_t object,
			    v8_function_finder *find, void *context)
{
	uint64_t deopt_data = v8_field(heap, object, heap->layout->code.deopt_data);
	uint64_t shared = v8_array_at(heap, deopt_data, heap->layout->deopt.shared);
	int32_t first_exit = v8_smi(v8_array_at(heap, deopt_data, heap->layout->deopt.exit_start));

	code->kind = FRAME_JS;
	code->function = find(unwrap_shared(heap, shared), context);
	return code->function && read_inlinings(heap, code, deopt_data, find, context) &&
	       read_positions(heap, code, object) &&
	       /* The table's last row would go on over the deoptimisation exits. */
	       (!code->positions.count || first_exit <= 0 ||
		v8_positions_set_rest(&code->positions, first_exit, V8_NO_POSITION));
}

/* There is one piece of code for each width of string. */
static bool regexp_has_code(struct v8_heap *heap, uint64_t data, uint64_t object)
{
	const struct v8_layout *layout = heap->layout;

	for (int32_t at = layout->regexp.first_code; at <= layout->regexp.last_code; at += WORD) {
		uint64_t code = v8_field(heap, data, at);

		if (v8_type(heap, code) == layout->type.code_wrapper)
			code = v8_field(heap, code, WORD);
		if (code == object)
			return true;
	}
	return false;
}

bool v8_code_read_regexp(struct v8_heap *heap, struct v8_code *code, uint64_t object, uint64_t data)
{
	uint64_t source = v8_field(heap, data, heap->layout->regexp.source);
	bool is_cut = v8_string_length(heap, source) > MAX_PATTERN_LENGTH;
	char *pattern;

	if (v8_type(heap, data) != heap->layout->type.regexp_data ||
	    !regexp_has_code(heap, data, object))
		return false;
	pattern = v8_string_text(heap, source, MAX_PATTERN_LENGTH);
	if (!pattern || asprintf(&code->name, "/%s%s/", pattern, is_cut ? "..." : "") < 0)
		code->name = NULL;
	else
		code->kind = FRAME_REGEXP;
	free(pattern);
	return code->name;
}
