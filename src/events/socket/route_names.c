#include "events/socket/route_names.h"

#include <string.h>

#include "base/hash.h"
#include "events/socket/routes.h"
#include "model/metrics.h"

#define VARIABLE ":id"

_Static_assert(MAX_ROUTE_PATTERNS <= 64 * ROUTE_PATTERN_WORDS, "a pattern_set is too small");

struct name_entry {
	uint64_t template;
	uint32_t text;
};

uint64_t route_seed(void)
{
	return hash_bytes("routes", strlen("routes"));
}

static bool is_wildcard(const char *segment, size_t length)
{
	return length && length <= 2 && strspn(segment, "*") == length;
}

static bool is_variable(const char *segment, size_t length)
{
	return is_wildcard(segment, length) || (length > 1 && segment[0] == ':') ||
	       (length > 2 && segment[0] == '{' && segment[length - 1] == '}');
}

static const char *pattern_fault(const char *pattern)
{
	size_t count = 0;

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
	for (const char *slash = pattern; *slash; count++) {
		size_t length = strcspn(++slash, "/");

		if (memchr(slash, '*', length) && !is_wildcard(slash, length))
			return "* stands only for whole segments";
		slash += length;
	}
	return count > MAX_ROUTE_SEGMENTS ? "it has more than 32 segments" : NULL;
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

static uint64_t segment_key(const char *segment, size_t length, uint32_t position)
{
	uint64_t hash = route_seed();

	if (is_wildcard(segment, length) && !segment[length])
		return PATTERNS_WITH_REST(position);
	if (is_variable(segment, length))
		return PATTERNS_WITH_VARIABLE(position);
	for (size_t i = 0; i < length; i++)
		hash = route_mix(hash, (uint8_t)segment[i]);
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
	uint32_t position = 0;

	for (const char *slash = patterns->texts[index]; *slash; position++) {
		size_t length = strcspn(++slash, "/");

		if (add_to_set(patterns, segment_key(slash, length, position), index))
			return -ENOMEM;
		slash += length;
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

void route_names_init(struct route_names *names, const struct route_patterns *patterns)
{
	names->patterns = patterns;
	names->templates = TABLE_OF(struct name_entry, template);
	strings_init(&names->texts);
}

void route_names_free(struct route_names *names)
{
	table_free(&names->templates);
	strings_free(&names->texts);
}

static int name_template(struct route_names *names, uint64_t template, const char *path,
			 size_t length, uint32_t variables)
{
	char text[ROUTE_PATH_SIZE + MAX_ROUTE_SEGMENTS * sizeof(VARIABLE)], *end = text;
	struct name_entry *entry;
	uint32_t id;

	for (size_t at = 0; at < length; variables >>= 1) {
		const char *next = memchr(path + at + 1, '/', length - at - 1);
		size_t size = (next ?: path + length) - (path + at);

		end = variables & 1 ? stpcpy(end, "/" VARIABLE) : mempcpy(end, path + at, size);
		at += size;
	}
	id = strings_intern_n(&names->texts, text, end - text);
	entry = id == STRING_FAILED ? NULL : table_get(&names->templates, &template);
	if (!entry)
		return -ENOMEM;
	entry->text = id;
	return 0;
}

int route_names_learn(struct route_names *names, const struct route_record *record, size_t size)
{
	if (size < offsetof(struct route_record, path) || record->length >= ROUTE_PATH_SIZE ||
	    record->length > size - offsetof(struct route_record, path))
		return -EINVAL;
	return name_template(names, record->id, record->path, record->length, record->variables);
}

const char *route_names_find(const struct route_names *names, uint64_t template)
{
	uint64_t pattern = (template - TEMPLATE_OF_PATTERN(0)) >> 8;
	const struct name_entry *entry;

	if (template == TEMPLATE_OTHER)
		return OVERFLOW_LABEL;
	if (pattern < names->patterns->count)
		return names->patterns->texts[pattern];
	entry = table_find(&names->templates, &template);
	return entry ? strings_text(&names->texts, entry->text) : NULL;
}
