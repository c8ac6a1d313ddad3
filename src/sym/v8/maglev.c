/*
 * Wherever the code can deoptimise, V8 must know which frames to rebuild: after each call, which
 * the safepoint table lists, and at each check, which is a branch to an exit at the end of the
 * code. Those points are exact. Code between two points gets only the frames and the line that both
 * have.
 */
#include "sym/v8/maglev.h"

#include <string.h>

#include "sym/v8/translation.h"

#define SAFEPOINT_HEADER_WORDS 4

/* Each deopt point has three elements, after the deoptimisation data's header. */
enum {
	ENTRY_TRANSLATION = 1,
	ENTRY_EXIT,
	ENTRY_SIZE
};

struct exit {
	uint32_t offset; /* in the code */
	bool is_understood;
	struct v8_position position;
};

struct reading {
	struct v8_heap *heap;
	struct v8_code *code;
	v8_function_finder *find;
	void *context;
	uint64_t literals;
	VEC(struct exit) exits; /* by deopt index, which is also by offset */
	v8_positions points;	/* each at the last byte of its instruction */
};

static struct v8_function *function_at(const struct v8_code *code, int32_t inlining)
{
	return inlining == V8_NOT_INLINED ? code->function
					  : code->inlinings.items[inlining].function;
}

/* Its index, or V8_NOT_INLINED when there is no room. */
static int32_t intern_inlining(struct v8_code *code, struct v8_inlining wanted)
{
	/* The one wanted is nearly always among the latest. */
	for (int32_t i = code->inlinings.count; i-- > wanted.call.inlining + 1;)
		if (memcmp(&code->inlinings.items[i].call, &wanted.call, sizeof(wanted.call)) ==
			    0 &&
		    code->inlinings.items[i].function == wanted.function)
			return i;
	if (code->inlinings.count >= MAX_INLININGS || !vec_push(&code->inlinings, wanted))
		return V8_NOT_INLINED;
	return code->inlinings.count - 1;
}

static bool place_frames(struct reading *reading, const struct v8_translated_frame *frames,
			 size_t count, struct v8_position *position)
{
	*position = (struct v8_position){ V8_NO_OFFSET, V8_NOT_INLINED };
	for (size_t i = 0; i < count; i++) {
		struct v8_function *function = reading->find(
			v8_array_at(reading->heap, reading->literals, frames[i].literal),
			reading->context);

		if (!function || (!i && function != reading->code->function))
			return false;
		if (i) {
			position->inlining = intern_inlining(
				reading->code, (struct v8_inlining){ *position, function });
			if (position->inlining == V8_NOT_INLINED)
				return false;
		}
		position->script_offset = v8_positions_find(&function->bytecode_positions,
							    MAX(frames[i].bytecode_offset, 0))
						  .script_offset;
	}
	return count;
}

static bool read_exits(struct reading *reading, const struct v8_tables *tables, uint64_t deopt_data)
{
	struct v8_heap *heap = reading->heap;
	uint32_t length = v8_array_length(heap, deopt_data);
	struct v8_translated_frame frames[MAX_TRANSLATED_FRAMES];
	struct v8_bytes translations;
	bool is_read = length / ENTRY_SIZE <= MAX_DEOPT_POINTS;

	if (!is_read || !v8_read_byte_array(heap, v8_array_at(heap, deopt_data, 0), &translations))
		return false;
	reading->literals = v8_array_at(heap, deopt_data, heap->layout->deopt.literals);
	for (uint32_t at = heap->layout->deopt.first_entry; is_read && at + ENTRY_SIZE <= length;
	     at += ENTRY_SIZE) {
		struct exit exit = { v8_smi(v8_array_at(heap, deopt_data, at + ENTRY_EXIT)) };
		size_t count = v8_translate(
			tables, translations,
			v8_smi(v8_array_at(heap, deopt_data, at + ENTRY_TRANSLATION)), frames);

		exit.is_understood = place_frames(reading, frames, count, &exit.position);
		is_read = exit.offset < reading->code->size && vec_push(&reading->exits, exit);
	}
	free(translations.data);
	return is_read && reading->exits.count;
}

static int compare_to_exit(const void *key, const void *item)
{
	return COMPARE(*(const int64_t *)key, ((const struct exit *)item)->offset);
}

/* If `target` is an exit, the instruction that ends at `end` leads there. */
static bool add_point(struct reading *reading, uint32_t end, int64_t target)
{
	const struct exit *exit = bsearch(&target, reading->exits.items, reading->exits.count,
					  sizeof(*exit), compare_to_exit);
	struct v8_position unknown = { V8_NO_OFFSET, V8_NOT_INLINED };

	return exit && end && end <= exit->offset &&
	       vec_push(&reading->points,
			(struct v8_position_row){ end - 1,
						  exit->is_understood ? exit->position : unknown });
}

static void find_checks(struct reading *reading, struct v8_bytes code)
{
#ifdef __aarch64__
	for (uint32_t at = 0, word; at + sizeof(word) <= code.size; at += sizeof(word)) {
		memcpy(&word, code.data + at, sizeof(word));
		/* b.cond, cbz and cbnz */
		if ((word & 0xff000010) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
			add_point(reading, at + sizeof(word),
				  at + (word >> 5 & 0x7ffff) * sizeof(word));
	}
#else
	for (uint32_t end = 6; end <= code.size; end++) {
		int32_t distance;

		memcpy(&distance, code.data + end - sizeof(distance), sizeof(distance));
		/* jcc with a 32-bit distance */
		if (code.data[end - 6] == 0x0f && (code.data[end - 5] & 0xf0) == 0x80)
			add_point(reading, end, (int64_t)end + distance);
	}
#endif
}

static uint32_t little_endian(const uint8_t *bytes, size_t size)
{
	uint32_t number = 0;

	memcpy(&number, bytes, MIN(size, sizeof(number)));
	return number;
}

/*
 * An entry is a return address, a deopt index and its exit (each plus one), a byte, and a register
 * mask. `format` gives their widths. True if any entry led to an exit.
 */
static bool find_calls(struct reading *reading, uint64_t entries, uint32_t count, uint32_t format)
{
	size_t mask_size = format >> 1 & 7, pc_size = format >> 4 & 7, index_size = format >> 7 & 7;
	size_t entry_size = 2 * pc_size + index_size + 1 + mask_size;
	struct v8_bytes table;
	bool found = false;

	if (!(format & 1) || format >> 10 || count > reading->code->size ||
	    !v8_read_bytes(reading->heap, entries, count * entry_size, &table))
		return false;
	for (const uint8_t *entry = table.data; count--; entry += entry_size)
		found |= add_point(reading, little_endian(entry, pc_size),
				   (int64_t)little_endian(entry + pc_size + index_size, pc_size) -
					   1);
	free(table.data);
	return found;
}

/* The safepoint table follows the code. Later versions start it with the frame's size. */
static void read_safepoints(struct reading *reading)
{
	uint64_t table = reading->code->start + reading->code->size;
	uint32_t header[SAFEPOINT_HEADER_WORDS];

	if (!memory_read(reading->heap->memory, table, header, sizeof(header)) &&
	    !find_calls(reading, table + sizeof(header), header[1], header[2]))
		find_calls(reading, table + sizeof(header), header[0], header[1]);
}

static struct v8_position common_position(const struct v8_code *code, struct v8_position a,
					  struct v8_position b)
{
	const struct v8_function *function;

	/* A call's index is above that of the one that holds it. */
	while (a.inlining != b.inlining) {
		struct v8_position *deeper = a.inlining > b.inlining ? &a : &b;

		*deeper = code->inlinings.items[deeper->inlining].call;
	}
	function = function_at(code, a.inlining);
	if (v8_function_position(function, a.script_offset).line !=
	    v8_function_position(function, b.script_offset).line)
		a.script_offset = V8_NO_OFFSET;
	return a;
}

static int compare_points(const void *left, const void *right)
{
	return COMPARE(((const struct v8_position_row *)left)->code_offset,
		       ((const struct v8_position_row *)right)->code_offset);
}

static bool add_row(v8_positions *rows, int32_t offset, struct v8_position position)
{
	return (rows->count &&
		memcmp(&rows->items[rows->count - 1].position, &position, sizeof(position)) == 0) ||
	       vec_push(rows, (struct v8_position_row){ offset, position });
}

static bool fill_gaps(struct v8_code *code, v8_positions *points)
{
	const struct v8_position unknown = { V8_NO_OFFSET, V8_NOT_INLINED };
	bool is_filled = add_row(&code->positions, 0, unknown);

	vec_sort(points, compare_points);
	for (size_t i = 0; is_filled && i < points->count; i++) {
		const struct v8_position_row *point = &points->items[i];

		is_filled = add_row(&code->positions, point->code_offset, point->position) &&
			    add_row(&code->positions, point->code_offset + 1,
				    i + 1 < points->count ? common_position(code, point->position,
									    point[1].position)
							  : unknown);
	}
	return is_filled;
}

bool v8_maglev_read_positions(struct v8_heap *heap, const struct v8_tables *tables,
			      struct v8_code *code, uint64_t object, v8_function_finder *find,
			      void *context)
{
	struct reading reading = { heap, code, find, context };
	struct v8_bytes instructions = {};
	bool is_read;

	code->inlinings.count = code->positions.count = 0;
	is_read = tables->translation_count &&
		  read_exits(&reading, tables,
			     v8_field(heap, object, heap->layout->code.deopt_data)) &&
		  v8_read_bytes(heap, code->start, code->size, &instructions);
	if (is_read) {
		find_checks(&reading, instructions);
		read_safepoints(&reading);
		is_read = fill_gaps(code, &reading.points);
	}
	if (!is_read)
		code->inlinings.count = code->positions.count = 0;
	free(instructions.data);
	vec_free(&reading.exits);
	vec_free(&reading.points);
	return is_read;
}
