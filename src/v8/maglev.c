/*
 * There is a deopt point after each call, which the safepoint table lists, and at each check, which
 * is a branch to an exit at the end of the code. Those are exact. Code between two of them gets
 * only the frames and the line that both have.
 */
#include "v8/maglev.h"

#include <string.h>

#define SAFEPOINT_HEADER_WORDS 4

struct reading {
	struct v8_heap *heap;
	struct v8_code *code;
	v8_positions exits;  /* by offset */
	v8_positions points; /* each at the last byte of its instruction */
};

static bool read_exits(struct reading *reading, struct v8_deopt_points *points)
{
	for (uint32_t i = 0; i < points->count; i++) {
		struct v8_position_row exit = { v8_deopt_point_pc(points, i) };

		if (!v8_deopt_point_position(points, i, &exit.position))
			exit.position = V8_NO_POSITION;
		if ((uint32_t)exit.code_offset >= reading->code->size ||
		    !vec_push(&reading->exits, exit))
			return false;
	}
	v8_positions_sort(&reading->exits);
	return reading->exits.count;
}

static int compare_to_exit(const void *key, const void *item)
{
	return COMPARE(*(const int64_t *)key, ((const struct v8_position_row *)item)->code_offset);
}

/* If `target` is an exit, the instruction that ends at `end` leads there. */
static bool add_point(struct reading *reading, uint32_t end, int64_t target)
{
	const struct v8_position_row *exit =
		bsearch(&target, reading->exits.items, reading->exits.count, sizeof(*exit),
			compare_to_exit);

	return exit && end && end <= target && reading->points.count < 4 * MAX_DEOPT_POINTS &&
	       vec_push(&reading->points, (struct v8_position_row){ end - 1, exit->position });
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
	function = a.inlining == V8_NOT_INLINED ? code->function
						: code->inlinings.items[a.inlining].function;
	if (!function || v8_function_position(function, a.script_offset).line !=
				 v8_function_position(function, b.script_offset).line)
		a.script_offset = V8_NO_OFFSET;
	return a;
}

static bool fill_gaps(struct v8_code *code, v8_positions *points)
{
	bool is_filled = v8_positions_set_rest(&code->positions, 0, V8_NO_POSITION);

	v8_positions_sort(points);
	for (size_t i = 0; is_filled && i < points->count; i++) {
		const struct v8_position_row *point = &points->items[i];
		struct v8_position gap = V8_NO_POSITION;

		if (i + 1 < points->count)
			gap = common_position(code, point->position, point[1].position);
		is_filled = v8_positions_set_rest(&code->positions, point->code_offset,
						  point->position) &&
			    v8_positions_set_rest(&code->positions, point->code_offset + 1, gap);
	}
	return is_filled;
}

void v8_maglev_find_positions(struct v8_deopt_points *points)
{
	struct v8_code *code = points->code;
	struct reading reading = { points->heap, code };
	struct v8_bytes instructions = {};

	if (read_exits(&reading, points) &&
	    v8_read_bytes(points->heap, code->start, code->size, &instructions)) {
		find_checks(&reading, instructions);
		read_safepoints(&reading);
		if (!fill_gaps(code, &reading.points))
			code->positions.count = 0;
	}
	free(instructions.data);
	vec_free(&reading.exits);
	vec_free(&reading.points);
}
