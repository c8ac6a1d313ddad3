#include "v8/positions.h"

#define SCRIPT_OFFSET_BITS 30
#define INLINING_BITS 16

/* From the low end: a bit for positions in C++ files, then each number plus one. */
struct v8_position v8_position_unpack(uint64_t bits)
{
	uint32_t offset = bits >> 1 & ((1U << SCRIPT_OFFSET_BITS) - 1);
	int32_t inlining = bits >> (1 + SCRIPT_OFFSET_BITS) & ((1U << INLINING_BITS) - 1);

	return (struct v8_position){ bits & 1 ? V8_NO_OFFSET : offset - 1, inlining - 1 };
}

/* A row is two differences from the last: the offset above its flags, the position zig-zagged. */
bool v8_positions_decode(struct v8_bytes table, unsigned flag_bits, uint32_t code_size,
			 size_t inlinings, v8_positions *positions)
{
	const uint8_t *at = table.data, *end = at + table.size;
	uint64_t step, change, bits = 0;
	int64_t offset = -1;

	positions->count = 0;
	while (at < end) {
		struct v8_position position;

		if (!v8_take_varint(&at, end, &step) || !v8_take_varint(&at, end, &change) ||
		    step > UINT32_MAX)
			goto broken;
		offset += step >> flag_bits;
		bits += change >> 1 ^ -(change & 1);
		position = v8_position_unpack(bits);
		if (offset > code_size || position.inlining >= (int64_t)inlinings ||
		    !vec_push(positions, (struct v8_position_row){ offset, position }))
			goto broken;
	}
	return true;
broken:
	vec_free(positions);
	return false;
}

static int compare_rows(const void *left, const void *right)
{
	return COMPARE(((const struct v8_position_row *)left)->code_offset,
		       ((const struct v8_position_row *)right)->code_offset);
}

void v8_positions_sort(v8_positions *positions)
{
	vec_sort(positions, compare_rows);
}

bool v8_positions_set_rest(v8_positions *positions, int32_t code_offset,
			   struct v8_position position)
{
	while (positions->count &&
	       positions->items[positions->count - 1].code_offset >= code_offset)
		positions->count--;
	return (positions->count &&
		v8_same_position(positions->items[positions->count - 1].position, position)) ||
	       vec_push(positions, (struct v8_position_row){ code_offset, position });
}

struct v8_position v8_positions_find(const v8_positions *positions, uint32_t code_offset)
{
	const struct v8_position_row *row = positions->items;

	if (!positions->count || row->code_offset > (int64_t)code_offset)
		return V8_NO_POSITION;
	for (size_t count = positions->count; count > 1; count -= count / 2)
		row += row[count / 2].code_offset <= (int64_t)code_offset ? count / 2 : 0;
	return row->position;
}
