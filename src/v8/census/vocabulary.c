#include "v8/census/vocabulary.h"

#include "v8/function.h"
#include "v8/string.h"

/* FNV-1a, which takes one character at a time. */
#define HASH_PRIME 0x100000001b3ULL
#define HASH_START 0xcbf29ce484222325ULL

struct scan {
	struct v8_vocabulary *vocabulary;
	uint64_t hash;
	enum v8_spelling spelling; /* of the word being read; 0 where it is of no interest */
	size_t length;
};

void v8_vocabulary_init(struct v8_vocabulary *vocabulary)
{
	*vocabulary = (struct v8_vocabulary){ SET_OF(uint64_t) };
}

void v8_vocabulary_free(struct v8_vocabulary *vocabulary)
{
	table_free(&vocabulary->hashes);
}

static bool is_digit(uint16_t unit)
{
	return unit >= '0' && unit <= '9';
}

static bool is_in_name(uint16_t unit)
{
	return ((unit | 0x20) >= 'a' && (unit | 0x20) <= 'z') || is_digit(unit) || unit == '_' ||
	       unit == '$' || unit == '#' || unit > 0x7f;
}

static uint64_t hash_on(uint64_t hash, uint16_t unit)
{
	return (hash ^ unit) * HASH_PRIME;
}

static bool end_word(struct scan *scan, uint16_t next)
{
	struct table *hashes = &scan->vocabulary->hashes;

	if (!scan->length || (scan->spelling == V8_SPELLED_IN_BRACKETS && next != ']'))
		return true;
	return hashes->count < MAX_VOCABULARY_WORDS && table_get(hashes, &scan->hash);
}

static bool scan_source(const uint16_t *units, size_t count, void *context)
{
	struct scan *scan = context;

	for (size_t i = 0; i < count; i++) {
		uint16_t unit = units[i];

		if (!scan->spelling && unit != '.' && unit != '[')
			continue;
		if (is_in_name(unit) && (scan->length || !is_digit(unit))) {
			scan->hash = hash_on(scan->hash, unit);
			scan->length++;
			continue;
		}
		if (!end_word(scan, unit))
			return false;
		scan->spelling = unit == '.'   ? V8_SPELLED_AFTER_DOT
				 : unit == '[' ? V8_SPELLED_IN_BRACKETS
					       : 0;
		scan->hash = hash_on(HASH_START, scan->spelling);
		scan->length = 0;
	}
	return true;
}

void v8_vocabulary_learn(struct v8_vocabulary *vocabulary, struct v8_heap *reader, uint64_t script)
{
	uint64_t source = v8_field(reader, script, reader->layout->script.source);
	uint32_t length = MIN(v8_string_length(reader, source),
			      MAX_VOCABULARY_SOURCE - vocabulary->source_length);
	struct scan scan = { vocabulary };

	vocabulary->source_length += length;
	if (v8_string_visit(reader, source, length, scan_source, &scan))
		end_word(&scan, 0);
}

static bool hash_name(const uint16_t *units, size_t count, void *context)
{
	uint64_t *hash = context;

	for (size_t i = 0; i < count; i++)
		*hash = hash_on(*hash, units[i]);
	return true;
}

bool v8_vocabulary_has(const struct v8_vocabulary *vocabulary, struct v8_heap *reader,
		       uint64_t string, enum v8_spelling spelling)
{
	uint64_t hash = hash_on(HASH_START, spelling);

	return v8_string_length(reader, string) <= MAX_NAME_LENGTH &&
	       v8_string_visit(reader, string, MAX_NAME_LENGTH, hash_name, &hash) &&
	       table_find(&vocabulary->hashes, &hash);
}
