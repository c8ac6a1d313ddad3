/* A source that its map carries along, read for the names that a bundler dropped. */
#pragma once

#include <stdint.h>

#include "base/vec.h"
#include "sym/js_tokens.h"
#include "sym/source_position.h"

/* In a source that is not all ASCII, a column is found by walking there, up to this one. */
#define MAX_WALKED_COLUMN 1024

struct original_text {
	const char *text;	   /* NULL where the map has none */
	VEC(uint32_t) line_starts; /* once needed, with the text's end as the last */
	bool is_ascii;
};

enum definition_kind {
	DEFINES_NOTHING, /* or nothing with a name */
	DEFINES_FUNCTION,
	DEFINES_ARROW_FUNCTION,
	DEFINES_CLASS,
};

struct definition {
	enum definition_kind kind;
	char name[MAX_WORD_LENGTH + 1];
};

/* The text from `position` on, or NULL where there is no such place. Returns 0 or -ENOMEM. */
int original_text_at(struct original_text *original, struct source_position position,
		     const char **at);
/*
 * The line that declares the function `name`, where `inside`, on `line`, is in its head or its
 * first statement. Else 0.
 */
uint32_t original_text_head_line(const struct original_text *original, const char *inside,
				 uint32_t line, const char *name);
/* What starts at `position`, or has its name there, with the name that V8 would give it. Returns 0
 * or -ENOMEM. */
int original_text_definition(struct original_text *original, struct source_position position,
			     struct definition *definition);
void original_text_free(struct original_text *original);
