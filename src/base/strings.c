#include "base/strings.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

struct entry {
	uint64_t hash; /* the next free value, where two texts share one */
	char *text;
};

void strings_init(struct strings *strings)
{
	strings->entries = TABLE_OF(struct entry, hash);
}

void strings_free(struct strings *strings)
{
	table_for_each(struct entry, entry, &strings->entries)
		free(entry->text);
	table_free(&strings->entries);
}

uint32_t strings_intern(struct strings *strings, const char *text)
{
	return text ? strings_intern_n(strings, text, strlen(text)) : 0;
}

/* Where the text is new, `hash` is left at the key that it should get. */
static uint32_t search(const struct strings *strings, const char *text, size_t length,
		       uint64_t *hash)
{
	const struct entry *entry;

	if (!length)
		return 0;
	for (*hash = hash_bytes(text, length); (entry = table_find(&strings->entries, hash));
	     ++*hash)
		if (strncmp(entry->text, text, length) == 0 && !entry->text[length])
			return table_index(&strings->entries, entry) + 1;
	return STRING_FAILED;
}

uint32_t strings_find(const struct strings *strings, const char *text)
{
	uint64_t hash;

	return text ? search(strings, text, strlen(text), &hash) : 0;
}

uint32_t strings_intern_n(struct strings *strings, const char *text, size_t length)
{
	struct entry *entry;
	uint64_t hash;
	uint32_t id;
	char *copy;

	length = strnlen(text, length);
	id = search(strings, text, length, &hash);
	if (id != STRING_FAILED)
		return id;

	copy = strndup(text, length);
	entry = copy ? table_get(&strings->entries, &hash) : NULL;
	if (!entry) {
		free(copy);
		return STRING_FAILED;
	}
	entry->text = copy;
	return strings->entries.count;
}

const char *strings_text(const struct strings *strings, uint32_t id)
{
	return id ? ((const struct entry *)table_at(&strings->entries, id - 1))->text : "";
}
