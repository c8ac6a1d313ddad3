#include "v8/bytecode.h"

#define WORD 8
#define MAX_POSITION_FLAG_BITS 3
#define NEIGHBOURS_ASKED 256

/* The two prefixes that widen the next bytecode's operands. */
enum {
	OPCODE_WIDE,
	OPCODE_EXTRA_WIDE
};

uint64_t v8_baseline_code(struct v8_heap *heap, uint64_t shared)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t data = v8_field(heap, shared, layout->shared.data);

	if (v8_type(heap, data) == layout->type.baseline_data)
		data = v8_field(heap, data, WORD);
	return v8_type(heap, data) == layout->type.code ? data : 0;
}

static uint64_t find_bytecode(struct v8_heap *heap, uint64_t shared)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t data = v8_field(heap, shared, layout->shared.data);

	if (v8_type(heap, data) == layout->type.baseline_data)
		data = v8_field(heap, data, 2 * WORD);
	if (v8_type(heap, data) == layout->type.code)
		data = v8_field(heap, data, layout->code.deopt_data);
	if (v8_type(heap, data) == layout->type.interpreter_data)
		data = v8_field(heap, data, WORD);
	return v8_type(heap, data) == layout->type.bytecode ? data : 0;
}

/*
 * The binary does not say how many flag bits there are. But nearly every function ends in a
 * one-byte Return that has a position, and only the right number puts the last row there.
 */
static unsigned find_flag_bits(struct v8_bytes table, uint32_t length)
{
	v8_positions rows = {};
	unsigned found = 0;

	for (unsigned bits = 1; !found && bits <= MAX_POSITION_FLAG_BITS; bits++)
		if (v8_positions_decode(table, bits, length, 0, &rows) && rows.count &&
		    rows.items[rows.count - 1].code_offset == (int64_t)length - 1)
			found = bits;
	vec_free(&rows);
	return found;
}

static unsigned flag_bits_of(struct v8_heap *heap, uint64_t shared)
{
	uint64_t bytecode = find_bytecode(heap, shared);
	struct v8_bytes table;
	unsigned bits = 0;

	if (v8_read_byte_array(heap, v8_field(heap, bytecode, heap->layout->bytecode.positions),
			       &table))
		bits = find_flag_bits(table, v8_array_length(heap, bytecode));
	free(table.data);
	return bits;
}

bool v8_bytecode_shows_encoding(struct v8_heap *heap, uint64_t shared)
{
	return flag_bits_of(heap, shared);
}

/* An async function does not end so, and a stack of awaits has no other. Its script's may. */
static unsigned flag_bits_of_neighbours(struct v8_heap *heap, uint64_t shared)
{
	uint64_t functions =
		v8_field(heap, v8_shared_script(heap, shared), heap->layout->script.functions);
	uint32_t count = MIN(v8_array_length(heap, functions), NEIGHBOURS_ASKED);
	unsigned bits = 0;

	for (uint32_t i = 0; i < count && !bits; i++) {
		uint64_t neighbour = v8_array_at(heap, functions, i);

		if (v8_type(heap, neighbour) == heap->layout->type.shared)
			bits = flag_bits_of(heap, neighbour);
	}
	return bits;
}

bool v8_bytecode_read_positions(struct v8_heap *heap, struct v8_function *function)
{
	uint64_t bytecode = find_bytecode(heap, function->address);
	struct v8_bytes table;
	bool is_read;

	if (!bytecode || !v8_same_id(v8_shared_id(heap, function->address), function->id))
		return false;
	function->bytecode_length = v8_array_length(heap, bytecode);
	if (!v8_read_byte_array(heap, v8_field(heap, bytecode, heap->layout->bytecode.positions),
				&table))
		return false;
	if (!heap->position_flag_bits)
		heap->position_flag_bits =
			find_flag_bits(table, function->bytecode_length)
				?: flag_bits_of_neighbours(heap, function->address);
	is_read = heap->position_flag_bits &&
		  v8_positions_decode(table, heap->position_flag_bits, function->bytecode_length, 0,
				      &function->bytecode_positions);
	free(table.data);
	return is_read;
}

bool v8_bytecode_position(const struct v8_layout *layout, const struct v8_function *function,
			  uint32_t frame_offset, struct v8_position *position)
{
	/* It counts from the tagged pointer. The stack check on entry is at -1. */
	int64_t offset = (int64_t)frame_offset + 1 - layout->bytecode.data;

	if (!layout->bytecode.data || offset < -1 || offset >= function->bytecode_length)
		return false;
	*position = v8_positions_find(&function->bytecode_positions, MAX(offset, 0));
	return true;
}

/* With its prefix. 0 where it is no bytecode. */
static size_t bytecode_size(const struct v8_tables *tables, struct v8_bytes code, size_t at)
{
	size_t scale = code.data[at] <= OPCODE_EXTRA_WIDE ? code.data[at] + 1 : 0;
	size_t prefix = scale ? 1 : 0;

	if (at + prefix >= code.size || code.data[at + prefix] >= tables->bytecode_count)
		return 0;
	return prefix +
	       tables->bytecode_sizes[scale * tables->bytecode_count + code.data[at + prefix]];
}

/* `lengths` has the size of the prologue, and then of each bytecode's machine code. */
static bool move_positions(const struct v8_tables *tables, struct v8_bytes code,
			   struct v8_bytes lengths, const v8_positions *from, v8_positions *to)
{
	const uint8_t *next = lengths.data, *end = next + lengths.size;
	uint64_t pc = 0, length;
	size_t at = 0, row = 0, size;

	if (!v8_take_varint(&next, end, &pc))
		return false;
	for (; at < code.size; at += size, pc += length) {
		size = bytecode_size(tables, code, at);
		if (!size || pc > INT32_MAX || !v8_take_varint(&next, end, &length))
			return false;
		for (; row < from->count && from->items[row].code_offset <= (int64_t)at; row++)
			if (!vec_push(to,
				      (struct v8_position_row){ pc, from->items[row].position }))
				return false;
	}
	return at == code.size && next == end;
}

bool v8_baseline_read_positions(struct v8_heap *heap, const struct v8_tables *tables,
				const struct v8_function *function, v8_positions *positions)
{
	const struct v8_layout *layout = heap->layout;
	uint64_t bytecode = find_bytecode(heap, function->address);
	uint64_t baseline = v8_baseline_code(heap, function->address);
	struct v8_bytes code = {}, lengths = {};
	bool is_read =
		bytecode && tables->bytecode_count &&
		v8_read_bytes(heap, bytecode - 1 + layout->bytecode.data, function->bytecode_length,
			      &code) &&
		v8_read_byte_array(heap, v8_field(heap, baseline, layout->code.positions),
				   &lengths) &&
		move_positions(tables, code, lengths, &function->bytecode_positions, positions);

	free(code.data);
	free(lengths.data);
	if (!is_read)
		vec_free(positions);
	return is_read;
}
