/*
 * A translation is a list of one-byte opcodes with variable-length operands. The first says how
 * many JavaScript frames follow, and how far back its basis is: an earlier translation, from which
 * runs of operations can be repeated in the same places.
 */
#include "v8/translation.h"

#define MAX_OPERATIONS 16384
#define KEPT_OPERANDS 3

/* After a function's frame come those of a builtin that JavaScript called, with and without a
 * catch. */
#define JS_CONTINUATION_OPCODES 2

struct operation {
	uint32_t opcode;
	uint64_t operands[KEPT_OPERANDS];
};

struct reader {
	const struct v8_tables *tables;
	const uint8_t *at, *basis, *end;
	uint64_t repeats; /* left of the current run */
};

/*
 * To V8 10 there was no basis, and opcodes were signed numbers. From 11 the last opcode is the one
 * that repeats, with one operand, and a byte beyond it is that opcode with its operand.
 */
static bool has_repeats(const struct v8_tables *tables)
{
	return tables->translation_operands[tables->translation_count - 1] == 1;
}

/* It has the most operands. Versions with repeats follow it with a shorter form. */
static uint32_t interpreted_frame_opcode(const struct v8_tables *tables)
{
	uint32_t found = 0;

	for (uint32_t i = 0; i < tables->translation_count; i++)
		if (tables->translation_operands[i] > tables->translation_operands[found])
			found = i;
	return found;
}

static bool take(const struct reader *reader, const uint8_t **at, struct operation *operation)
{
	uint32_t count = reader->tables->translation_count;
	uint64_t operand;

	if (!*at || *at >= reader->end)
		return false;
	*operation = (struct operation){ *(*at)++ >> !has_repeats(reader->tables) };
	if (operation->opcode >= count) {
		*operation = (struct operation){ count - 1, { operation->opcode - count } };
		return true;
	}
	for (int i = 0; i < reader->tables->translation_operands[operation->opcode]; i++) {
		if (!v8_take_varint(at, reader->end, &operand))
			return false;
		if (i < KEPT_OPERANDS)
			operation->operands[i] = operand;
	}
	return true;
}

static bool next(struct reader *reader, struct operation *operation)
{
	struct operation in_basis;
	bool has_basis = take(reader, &reader->basis, &in_basis);

	if (!reader->repeats) {
		if (!take(reader, &reader->at, operation))
			return false;
		if (operation->opcode != reader->tables->translation_count - 1 ||
		    !has_repeats(reader->tables))
			return true;
		reader->repeats = operation->operands[0];
	}
	if (!has_basis || !reader->repeats)
		return false;
	reader->repeats--;
	*operation = in_basis;
	return true;
}

/* The sign is the lowest bit. */
static int32_t signed_operand(uint64_t operand)
{
	int32_t magnitude = operand >> 1 & INT32_MAX;

	return operand & 1 ? -magnitude : magnitude;
}

size_t v8_translate(const struct v8_tables *tables, struct v8_bytes translations, uint32_t offset,
		    struct v8_translated_frame frames[MAX_TRANSLATED_FRAMES])
{
	struct reader reader = { tables, .end = translations.data + translations.size };
	uint32_t first_frame, frame_opcodes;
	struct operation operation;
	uint64_t distance;
	size_t count = 0;
	int32_t left;

	if (!tables->translation_count || offset >= translations.size)
		return 0;
	first_frame = interpreted_frame_opcode(tables);
	frame_opcodes = 1 + has_repeats(tables);
	reader.at = translations.data + offset;
	if (!next(&reader, &operation))
		return 0;
	/* Its operands: the distance if any, the number of frames, and of JavaScript frames. */
	distance = has_repeats(tables) ? operation.operands[0] : 0;
	left = signed_operand(operation.operands[1 + has_repeats(tables)]);
	if (distance && distance <= offset) {
		reader.basis = translations.data + offset - distance;
		take(&reader, &reader.basis, &operation);
	}
	for (int i = 0; left > 0; i++) {
		if (i == MAX_OPERATIONS || count == MAX_TRANSLATED_FRAMES ||
		    !next(&reader, &operation))
			return 0;
		left -= operation.opcode - first_frame < frame_opcodes + JS_CONTINUATION_OPCODES;
		if (operation.opcode - first_frame < frame_opcodes)
			frames[count++] = (struct v8_translated_frame){
				signed_operand(operation.operands[0]),
				signed_operand(operation.operands[1])
			};
	}
	return count;
}
