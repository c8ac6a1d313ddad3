/*
 * The text of a generated script, walked once beside its source map, to check that the two belong
 * together and to learn which functions a minifier renamed.
 */
#pragma once

#include "base/table.h"
#include "sym/source_map.h"

struct renamed_function {
	struct {
		struct source_position start; /* as V8 gives it */
		uint64_t name_hash;	      /* of the generated name */
	} key;
	const char *original_name;
};

struct generated_text {
	const char *start, *at;
	struct source_position position; /* of `at` */
	uint64_t misfits;		 /* mappings that fell outside the text, or inside a word */
	struct renamed_function class;	 /* the last one seen, for its constructor */
	struct table *renamed;		 /* of struct renamed_function */
};

/* In UTF-16 code units. */
size_t generated_text_length(const char *text);

/* Takes a mapping, with its name or NULL. The name is borrowed. Returns 0 or -ENOMEM. */
int generated_text_visit(struct generated_text *text, struct source_position position,
			 const char *original_name);
