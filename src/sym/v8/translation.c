/*
 * A translation is a list of one-byte opcodes with variable-length operands. The first says how
 * many JavaScript frames follow, and how far back its basis is: an earlier translation, from which
 * runs of operations can be repeated in the same places.
 */
#include "sym/v8/translation.h"

#define MAX_OPERATIONS 16384
#define KEPT_OPERANDS 3

/* These come first. MATCH_PREVIOUS_TRANSLATION is last, and a byte beyond it is that with its
 * operand. */
enum {
	LAST_INTERPRETED_FRAME = 1,
	LAST_JS_FRAME = 3
};
enum {
	BEGIN_DISTANCE,
	BEGIN_FRAMES,
	BEGIN_JS_FRAMES
};

struct operation {
	uint32_t opcode;
	uint64_t operands[KEPT_OPERANDS];
};

struct reader {
	const struct v8_tables *tables;
	const uint8_t *at, *basis, *end;
	uint64_t repeats; /* left of the current run */
};

static bool take(const struct reader *reader, const uint8_t **at, struct operation *operation)
{
	uint32_t count = reader->tables->translation_count;
	uint64_t operand;

	if (!*at || *at >= reader->end)
		return false;
	*operation = (struct operation){ *(*at)++ };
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
		if (operation->opcode != reader->tables->translation_count - 1)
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
	struct operation operation;
	size_t count = 0;
	int32_t left;

	if (!tables->translation_count || offset >= translations.size)
		return 0;
	reader.at = translations.data + offset;
	if (!next(&reader, &operation) || operation.operands[BEGIN_DISTANCE] > offset)
		return 0;
	left = signed_operand(operation.operands[BEGIN_JS_FRAMES]);
	if (operation.operands[BEGIN_DISTANCE]) {
		reader.basis = translations.data + offset - operation.operands[BEGIN_DISTANCE];
		take(&reader, &reader.basis, &operation);
	}
	for (int i = 0; left > 0; i++) {
		if (i == MAX_OPERATIONS || count == MAX_TRANSLATED_FRAMES ||
		    !next(&reader, &operation))
			return 0;
		left -= operation.opcode <= LAST_JS_FRAME;
		if (operation.opcode <= LAST_INTERPRETED_FRAME)
			frames[count++] = (struct v8_translated_frame){
				signed_operand(operation.operands[0]),
				signed_operand(operation.operands[1])
			};
	}
	return count;
}
