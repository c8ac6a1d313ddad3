/*
 * The property names that a program spells out. V8 stores `user.name` and `users[name]` alike, but
 * the second key is data. So a key is shown only if some script has it after a dot.
 */
#pragma once

#include "base/table.h"
#include "v8/heap.h"

#define MAX_VOCABULARY_WORDS (1 << 22)
#define MAX_VOCABULARY_SOURCE (1024 * MIB)

enum v8_spelling {
	V8_SPELLED_AFTER_DOT = 1, /* `.name` or `.#name` */
	V8_SPELLED_IN_BRACKETS,	  /* `[name]`, as for a symbol that is named after its variable */
};

struct v8_vocabulary {
	struct table hashes;
	uint64_t source_length;
};

void v8_vocabulary_init(struct v8_vocabulary *vocabulary);
void v8_vocabulary_free(struct v8_vocabulary *vocabulary);

/* Past a limit, or where the source cannot be read, it learns less. */
void v8_vocabulary_learn(struct v8_vocabulary *vocabulary, struct v8_heap *reader, uint64_t script);
bool v8_vocabulary_has(const struct v8_vocabulary *vocabulary, struct v8_heap *reader,
		       uint64_t string, enum v8_spelling spelling);
