#include "v8/deopt_points.h"

#include <string.h>

#include "v8/deopt_exit.h"

#define WORD 8

/* Each point has three small integers, after the deoptimisation data's header. */
enum {
	ENTRY_TRANSLATION = 1,
	ENTRY_PC,
	ENTRY_SIZE
};
enum {
	TRANSLATIONS_INDEX
};

bool v8_deopt_points_open(struct v8_deopt_points *points, uint64_t object)
{
	struct v8_heap *heap = points->heap;
	const struct v8_layout *layout = heap->layout;
	uint64_t data = v8_field(heap, object, layout->code.deopt_data);
	uint32_t length = v8_array_length(heap, data), first = layout->deopt.first_entry;

	points->count = length > first ? (length - first) / ENTRY_SIZE : 0;
	points->literals = v8_array_at(heap, data, layout->deopt.literals);
	return points->tables->translation_count && points->count &&
	       points->count <= MAX_DEOPT_POINTS &&
	       v8_read_byte_array(heap, v8_array_at(heap, data, TRANSLATIONS_INDEX),
				  &points->translations) &&
	       v8_read_bytes(heap, data - 1 + layout->array.data + first * WORD,
			     points->count * ENTRY_SIZE * WORD, &points->entries);
}

void v8_deopt_points_close(struct v8_deopt_points *points)
{
	free(points->entries.data);
	free(points->translations.data);
}

static int32_t entry_field(const struct v8_deopt_points *points, uint32_t index, int field)
{
	uint64_t word;

	memcpy(&word, points->entries.data + (index * ENTRY_SIZE + field) * WORD, WORD);
	return v8_is_smi(word) ? v8_smi(word) : -1;
}

int32_t v8_deopt_point_pc(const struct v8_deopt_points *points, uint32_t index)
{
	return entry_field(points, index, ENTRY_PC);
}

static struct v8_function *function_of(struct v8_deopt_points *points, uint32_t literal)
{
	bool is_remembered = literal < REMEMBERED_LITERALS;
	struct v8_function *function = is_remembered ? points->functions[literal] : NULL;

	if (!function)
		function = points->find(v8_array_at(points->heap, points->literals, literal),
					points->context);
	if (is_remembered)
		points->functions[literal] = function;
	return function;
}

/* Its index, or V8_NOT_INLINED when there is no room. */
static int32_t intern_inlining(struct v8_code *code, struct v8_inlining wanted)
{
	for (int32_t i = code->inlinings.count; i-- > wanted.call.inlining + 1;)
		if (v8_same_position(code->inlinings.items[i].call, wanted.call) &&
		    code->inlinings.items[i].function == wanted.function)
			return i;
	if (code->inlinings.count >= MAX_INLININGS || !vec_push(&code->inlinings, wanted))
		return V8_NOT_INLINED;
	return code->inlinings.count - 1;
}

bool v8_deopt_point_position(struct v8_deopt_points *points, uint32_t index,
			     struct v8_position *position)
{
	struct v8_translated_frame frames[MAX_TRANSLATED_FRAMES];
	size_t count = v8_translate(points->tables, points->translations,
				    entry_field(points, index, ENTRY_TRANSLATION), frames);

	*position = V8_NO_POSITION;
	for (size_t i = 0; i < count; i++) {
		struct v8_function *function = function_of(points, frames[i].literal);

		if (!function || (!i && function != points->code->function))
			return false;
		if (i) {
			position->inlining = intern_inlining(
				points->code, (struct v8_inlining){ *position, function });
			if (position->inlining == V8_NOT_INLINED)
				return false;
		}
		position->script_offset = v8_positions_find(&function->bytecode_positions,
							    MAX(frames[i].bytecode_offset, 0))
						  .script_offset;
	}
	return count;
}

/* A row for the last byte of each call that the table has wrong, and one to undo it. */
static bool list_corrections(struct v8_deopt_points *points, v8_positions *corrections)
{
	const struct v8_code *code = points->code;

	for (uint32_t i = 0; i < points->count; i++) {
		int32_t pc = v8_deopt_point_pc(points, i);
		struct v8_position exact;

		if (pc <= 0 || (uint32_t)pc > code->size ||
		    !v8_deopt_point_position(points, i, &exact) ||
		    exact.script_offset == V8_NO_OFFSET ||
		    v8_same_position(exact, v8_positions_find(&code->positions, pc - 1)))
			continue;
		if (!vec_push(corrections, (struct v8_position_row){ pc - 1, exact }) ||
		    !vec_push(corrections, (struct v8_position_row){
						   pc, v8_positions_find(&code->positions, pc) }))
			return false;
	}
	v8_positions_sort(corrections);
	return true;
}

void v8_correct_call_positions(struct v8_deopt_points *points)
{
	v8_positions *rows = &points->code->positions, corrections = {};

	/* Merged from the back. Of two rows at one offset the later counts, so corrections go last.
	 */
	if (list_corrections(points, &corrections) &&
	    vec_reserve(rows, rows->count + corrections.count)) {
		size_t old = rows->count, new = corrections.count;

		for (rows->count += new; new;) {
			struct v8_position_row *place = &rows->items[old + new - 1];

			if (old && rows->items[old - 1].code_offset >
					   corrections.items[new - 1].code_offset)
				*place = rows->items[--old];
			else
				*place = corrections.items[--new];
		}
	}
	vec_free(&corrections);
}

void v8_place_lazy_exits(struct v8_deopt_points *points, uint64_t object)
{
	struct v8_heap *heap = points->heap;
	struct v8_code *code = points->code;
	uint64_t data = v8_field(heap, object, heap->layout->code.deopt_data);
	uint32_t first = v8_smi(v8_array_at(heap, data, heap->layout->deopt.eager_count));
	bool is_maglev = code->tier == TIER_MAGLEV;
	v8_deopt_exits exits = {};

	if (!is_maglev && first < points->count)
		v8_deopt_exits_read(heap, code, object, &exits);
	for (uint32_t i = first; i < points->count && (is_maglev || i < exits.count); i++) {
		uint32_t offset =
			is_maglev ? (uint32_t)v8_deopt_point_pc(points, i) : exits.items[i].offset;
		struct v8_position position;

		if (offset && offset < code->size &&
		    v8_deopt_point_position(points, i, &position) &&
		    !(v8_positions_set_rest(&code->positions, offset - 1, position) &&
		      v8_positions_set_rest(&code->positions, offset, V8_NO_POSITION)))
			code->positions.count = 0;
	}
	vec_free(&exits);
}
