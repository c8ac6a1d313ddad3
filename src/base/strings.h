/* Interned strings: equal texts share one id, and ids are dense. Id 0 is "". */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/table.h"

#define STRING_FAILED UINT32_MAX

struct strings {
	struct table entries;
};

void strings_init(struct strings *strings);
void strings_free(struct strings *strings);

/* NULL counts as "". STRING_FAILED when memory ran out. */
uint32_t strings_intern(struct strings *strings, const char *text);
/* The same for text that has a length instead of an end. It stops at a NUL. */
uint32_t strings_intern_n(struct strings *strings, const char *text, size_t length);
/* Adds nothing: STRING_FAILED where `text` is new. */
uint32_t strings_find(const struct strings *strings, const char *text);

/* The text stays where it is until strings_free(). */
const char *strings_text(const struct strings *strings, uint32_t id);

static inline uint32_t strings_count(const struct strings *strings)
{
	return strings->entries.count + 1;
}
