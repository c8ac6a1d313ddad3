/*
 * The text of a generated script, walked once beside its source map, to check that the two belong
 * together and to learn which functions a minifier renamed or left without a name.
 */
#pragma once

#include "sym/original_text.h"
#include "sym/source_map_table.h"

#define MAX_SOURCE_MAP_FUNCTIONS 2000000

/* A function whose start is mapped to a call of `name`. */
struct moved_function {
	struct source_position start;
	unsigned looks_left; /* mappings, for its definition; 0 where there is no such function */
	char name[MAX_WORD_LENGTH + 1];
};

struct generated_text {
	const char *start, *at;
	struct source_position position; /* of `at` */
	struct source_map *map;		 /* gets the renamed functions */
	struct renamed_function class;	 /* the last one seen, for its constructor */
	struct moved_function moved;
	uint32_t functions; /* that were looked for in the original text */

	/* Counts of mappings. */
	uint64_t mappings, outside_text, inside_words;
	uint32_t misfits_in_stretch;
	bool has_misfit_stretch;
};

struct source_mapping {
	struct source_position generated, original;
	struct map_segment segment;
	const char *name; /* or NULL */
	struct original_text *original_text;
};

/* In UTF-16 code units. */
size_t generated_text_length(const char *text);

/* Returns 0, -ENOMEM, or -EFBIG past MAX_SOURCE_MAP_FUNCTIONS. */
int generated_text_visit(struct generated_text *text, const struct source_mapping *mapping);
/* After the last mapping: whether they were made for another text. */
bool generated_text_is_other(const struct generated_text *text);
