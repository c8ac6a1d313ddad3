/*
 * Tells a name that a programmer chose from an id, one byte of a path's segment at a time.
 *
 * A model of how names are spelled gives each letter or digit a cost in bits, from the three before
 * it: about 3 in a word, and 8 in random text. Punctuation divides a segment into parts, and each
 * part must be cheap for its length, so no word beside an id can hide it. Few strings can be cheap,
 * whatever their alphabet, which is why this needs no list of the kinds of id.
 *
 * tools/name_model makes the model, and shows how many real names stay within the limits below.
 */
#pragma once

#include "net/route_name_model.h"
#include "portable.h"
#include "route.h"

#define BITS(count) ((int32_t)((count)*NAME_COSTS_PER_BIT))

/* A long part earns an allowance for each byte, and must end with some of it saved. */
#define LONG_PART 6
#define LETTER_ALLOWANCE BITS(6)
#define DIGIT_ALLOWANCE BITS(4.5)
#define LEAST_SAVED BITS(14)
#define MOST_SAVED BITS(24) /* so that a word cannot pay for an id that is joined to it */
#define MOST_OVERDRAWN BITS(10)

/* A short part may be an acronym, which costs as much as an id. Those in a row share a limit. */
#define LONGEST_FREE_PART 3
#define SHORT_PART_ALLOWANCE BITS(9)
#define MAX_SHORT_PARTS_DEBT BITS(18)
#define MAX_SHORT_PART_COST BITS(22)
#define MAX_MIXED_SHORT_PART_COST BITS(18) /* with a digit, or a capital inside */

#define KNOWN_WORD_DISCOUNT BITS(12)
#define LONE_LETTER_COST BITS(3)
#define ODD_CASE_COST BITS(5)
#define MAX_NAME_DIGITS 4

enum name_class {
	NAME_PUNCTUATION = 0,
	NAME_LOWER = 1 << 0,
	NAME_UPPER = 1 << 1,
	NAME_DIGIT = 1 << 2,
	NAME_FOREIGN = 1 << 3, /* in no name: the @ of an address, the % of encoded text... */
};

PORTABLE_INLINE enum name_class name_class_of(uint8_t byte)
{
	if (byte >= 'a' && byte <= 'z')
		return NAME_LOWER;
	if (byte >= 'A' && byte <= 'Z')
		return NAME_UPPER;
	if (byte >= '0' && byte <= '9')
		return NAME_DIGIT;
	/* The colon is for Google's messages:send, and the last three for OData's $ref and delta().
	 */
	if (byte == '/' || byte == '-' || byte == '_' || byte == '.' || byte == ':' ||
	    byte == '$' || byte == '(' || byte == ')')
		return NAME_PUNCTUATION;
	return NAME_FOREIGN;
}

/* The model's costs of what may come next in the word. */
PORTABLE_INLINE const char *name_costs(const struct name_reader *reader)
{
	uint64_t pair = at_most(reader->word[1] * NAME_SYMBOLS + reader->word[2], NAME_PAIRS - 1);
	uint64_t known = name_pairs[pair].known, bit = 1ULL << (reader->word[0] & 63);
	uint64_t row = name_pairs[pair].row + (known & bit ? 1 + count_bits(known & (bit - 1)) : 0);

	return name_rows[at_most(row, NAME_ROWS - 1)];
}

/* Symbols 1 to 26 are the letters, and the digits follow. Returns the cost. */
PORTABLE_INLINE int32_t name_add_symbol(struct name_reader *reader, uint64_t symbol)
{
	int32_t cost = name_costs(reader)[at_most(symbol, NAME_SYMBOLS - 1)] - NAME_COST_ZERO;

	reader->word[0] = reader->word[1];
	reader->word[1] = reader->word[2];
	reader->word[2] = symbol;
	reader->word_hash = (reader->word_hash + symbol) * NAME_HASH_FACTOR;
	return cost;
}

/* Looks in a Bloom filter of real words that are spelled oddly, such as "trivia" and "sha256". */
PORTABLE_INLINE bool name_is_known_word(uint32_t hash)
{
	uint64_t block = name_known_words[bounded(hash >> 16, NAME_KNOWN_BLOCKS)];
	uint32_t bits = (hash ^ hash >> 15) * NAME_HASH_FACTOR;

	return block >> (bits >> 26) & block >> (bits >> 20 & 63) & block >> (bits >> 14 & 63) &
	       block >> (bits >> 8 & 63) & block >> (bits >> 2 & 63) & 1;
}

PORTABLE_INLINE int32_t name_end_word(struct name_reader *reader)
{
	int32_t cost = name_costs(reader)[0] - NAME_COST_ZERO;

	if (!reader->word[1])
		cost += LONE_LETTER_COST;
	else if (name_is_known_word(reader->word_hash))
		cost -= KNOWN_WORD_DISCOUNT;
	reader->word[0] = reader->word[1] = reader->word[2] = 0;
	reader->word_hash = 0;
	return cost;
}

/* camelCase starts a word. A run of capitals among small letters is odd. */
PORTABLE_INLINE int32_t name_case_cost(struct name_reader *reader, enum name_class class)
{
	bool follows_capital = reader->previous == NAME_UPPER;

	if (class == NAME_UPPER && !follows_capital && reader->length)
		return name_end_word(reader);
	if (class == NAME_UPPER)
		return follows_capital && reader->classes & NAME_LOWER ? ODD_CASE_COST : 0;
	if (class == NAME_LOWER && reader->length > 1 && !(reader->classes & NAME_LOWER))
		return ODD_CASE_COST;
	return 0;
}

PORTABLE_INLINE bool name_extend_part(struct name_reader *reader, uint8_t byte,
				      enum name_class class)
{
	bool is_digit = class == NAME_DIGIT;
	int32_t cost = name_case_cost(reader, class), saved;

	cost += name_add_symbol(reader, is_digit ? byte - '0' + 27 : byte & 31);
	saved = reader->saved + (is_digit ? DIGIT_ALLOWANCE : LETTER_ALLOWANCE) - cost;
	reader->saved = saved < MOST_SAVED ? saved : MOST_SAVED;
	reader->cost += cost;
	reader->is_mixed |= is_digit || (class == NAME_UPPER && reader->length);
	reader->classes |= class;
	reader->previous = class;
	reader->length++;
	reader->digits += is_digit;
	return reader->digits <= MAX_NAME_DIGITS &&
	       (reader->length <= LONGEST_FREE_PART || saved >= -MOST_OVERDRAWN);
}

PORTABLE_INLINE bool name_may_be_acronym(const struct name_reader *reader)
{
	const uint8_t both_cases = NAME_LOWER | NAME_UPPER;

	return reader->length <= LONGEST_FREE_PART && (reader->classes & both_cases) != both_cases;
}

PORTABLE_INLINE bool name_end_part(struct name_reader *reader)
{
	int32_t end = name_end_word(reader), cost = reader->cost + end, debt = 0;
	bool is_name;

	if (reader->length >= LONG_PART) {
		is_name = reader->saved - end >= LEAST_SAVED;
	} else if (reader->classes == NAME_DIGIT && reader->length > 1) {
		is_name = false;
	} else {
		int32_t limit = reader->is_mixed ? MAX_MIXED_SHORT_PART_COST : MAX_SHORT_PART_COST;

		debt = reader->debt + cost - SHORT_PART_ALLOWANCE;
		is_name = debt <= MAX_SHORT_PARTS_DEBT &&
			  (cost <= limit || name_may_be_acronym(reader));
	}
	*reader = (struct name_reader){ .debt = debt > 0 ? debt : 0, .digits = reader->digits };
	return is_name;
}

/* False once the segment is known to be an id. A reader starts as zeroes; a slash is the end. */
PORTABLE_INLINE bool name_read(struct name_reader *reader, uint8_t byte)
{
	enum name_class class = name_class_of(byte);

	if (class == NAME_PUNCTUATION)
		return !reader->length || name_end_part(reader);
	return class != NAME_FOREIGN && name_extend_part(reader, byte, class);
}
