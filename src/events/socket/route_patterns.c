#include "events/socket/route_patterns.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/text.h"
#include "family/options.h"
#include "route_ids.h"

_Static_assert(MAX_ROUTE_PATTERNS <= 64 * ROUTE_PATTERN_WORDS, "a pattern_set is too small");

enum segment_form {
	FORM_TEXT,
	FORM_VARIABLE,
	FORM_REST,
	FORM_OPTIONAL_REST,
};

/* What comes before and after a variable's name, in the frameworks' spellings. */
static const struct {
	const char *opening, *closing;
	enum segment_form form;
} spellings[] = {
	{ ":", "", FORM_VARIABLE },
	{ "{", "}", FORM_VARIABLE },
	{ "[", "]", FORM_VARIABLE },
	{ "[...", "]", FORM_REST },
	{ "[[...", "]]", FORM_OPTIONAL_REST },
};

struct pattern_segment {
	char text[ROUTE_PATH_SIZE];
	enum segment_form form;
	bool is_last;
};

uint64_t route_seed(void)
{
	return hash_bytes("routes", strlen("routes"));
}

static bool is_spelled(const char *text, const char *opening, const char *closing)
{
	const char *name = text + strlen(opening), *end = name;

	if (!text_starts_with(text, opening))
		return false;
	while (isalnum((unsigned char)*end) || *end == '_' || *end == '-')
		end++;
	return end > name && strcmp(end, closing) == 0;
}

static enum segment_form form_of(const char *text, bool is_last)
{
	if (strcmp(text, "*") == 0)
		return is_last ? FORM_REST : FORM_VARIABLE;
	if (strcmp(text, "**") == 0)
		return FORM_REST;
	array_for_each(spelling, spellings) {
		if (is_spelled(text, spelling->opening, spelling->closing))
			return spelling->form;
	}
	return FORM_TEXT;
}

/* Reads the segment after the slash at `*rest`, and moves past it. False at the pattern's end. */
static bool next_segment(const char **rest, struct pattern_segment *segment)
{
	size_t length;

	if (!**rest)
		return false;
	length = strcspn(++*rest, "/");
	text_copy(segment->text, length + 1, *rest);
	*rest += length;
	segment->is_last = !**rest;
	segment->form = form_of(segment->text, segment->is_last);
	return true;
}

/* Text that is meant as a variable would be accepted, and then match nothing. */
static const char *segment_fault(const struct pattern_segment *segment)
{
	const char *text = segment->text, *colon = strchr(text, ':');

	if (segment->form != FORM_TEXT)
		return segment->form == FORM_VARIABLE || segment->is_last
			       ? NULL
			       : "only its last segment can stand for the rest of the path";
	if (strchr(text, '*'))
		return "* stands only for whole segments";
	if (text_starts_with(text, "[[") || text[0] == '(')
		return "a route has no optional segment or group (give a pattern for each form)";
	/* A colon within a word is text, as in messages:send. */
	if (strpbrk(text, "[]{}<>\\^|") ||
	    (colon && (colon == text || !isalnum((unsigned char)colon[-1]))))
		return "a variable is a whole segment with a plain name: :id, {id}, [id] or [...rest]";
	return NULL;
}

static const char *pattern_fault(const char *pattern)
{
	const char *fault = NULL;
	struct pattern_segment segment;

	if (pattern[0] != '/')
		return "it does not start with a slash";
	if (strlen(pattern) >= ROUTE_PATH_SIZE)
		return "it is longer than 255 bytes";
	if (strpbrk(pattern, "?#"))
		return "a route has no query, fragment or optional part";
	for (const unsigned char *byte = (const void *)pattern; *byte; byte++) {
		if (*byte <= ' ' || *byte > '~')
			return "a path has no space, control or non-ASCII character (write it as %XX)";
	}
	for (size_t count = 1; !fault && next_segment(&pattern, &segment); count++)
		fault = count > MAX_ROUTE_SEGMENTS ? "it has more than 32 segments"
						   : segment_fault(&segment);
	return fault;
}

int route_pattern_check(const char *pattern, struct error *error)
{
	const char *fault = pattern_fault(pattern);

	if (!fault)
		return 0;
	return fail(error, -EINVAL,
		    "'%.80s' is not a route pattern: %s. Write one like /users/:name or /static/*.",
		    pattern, fault);
}

bool route_pattern_tells_ids_apart(const char *pattern)
{
	struct pattern_segment segment;

	while (next_segment(&pattern, &segment)) {
		const char *text = segment.text;

		if (is_plain_id(strlen(text), text[strspn(text, "0123456789")],
				text[strspn(text, "0123456789abcdefABCDEF-")]))
			return true;
	}
	return false;
}

static uint64_t segment_key(const struct pattern_segment *segment, uint32_t position)
{
	uint64_t hash = route_seed();

	if (segment->form == FORM_VARIABLE)
		return PATTERNS_WITH_VARIABLE(position);
	if (segment->form != FORM_TEXT)
		return PATTERNS_WITH_REST(position);
	/* As route_split() does it. */
	for (size_t at = 0, length = strlen(segment->text); at <= length; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, segment->text + at, MIN(sizeof(word), length - at));
		hash = route_mix(hash, word);
	}
	return PATTERNS_WITH_TEXT(position, hash);
}

static int add_to_set(struct route_patterns *patterns, uint64_t key, size_t index)
{
	struct pattern_entry *entry = table_get(&patterns->entries, &key);

	if (!entry)
		return -ENOMEM;
	entry->set.words[index / 64] |= 1ULL << index % 64;
	return 0;
}

static int compile_pattern(struct route_patterns *patterns, size_t index)
{
	const char *rest = patterns->texts[index];
	struct pattern_segment segment;
	uint32_t position = 0;

	for (; next_segment(&rest, &segment); position++) {
		if (add_to_set(patterns, segment_key(&segment, position), index) ||
		    (segment.form == FORM_OPTIONAL_REST &&
		     add_to_set(patterns, PATTERNS_ENDING(position), index)))
			return -ENOMEM;
	}
	return add_to_set(patterns, PATTERNS_ENDING(position), index);
}

int route_patterns_compile(struct route_patterns *patterns, const char *const *texts, size_t count)
{
	int result = 0;

	*patterns = (struct route_patterns){ texts, count, TABLE_OF(struct pattern_entry, key) };
	for (size_t i = 0; i < count && !result; i++)
		result = compile_pattern(patterns, i);
	return result;
}

void route_patterns_free(struct route_patterns *patterns)
{
	table_free(&patterns->entries);
}
