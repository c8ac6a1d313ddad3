/*
 * The one place where a census turns the target's strings into names. It gives only what the
 * program's source spells: classes, functions, variables, files and fixed property names.
 */
#pragma once

#include "base/strings.h"
#include "v8/census/shape.h"
#include "v8/census/vocabulary.h"

struct v8_names {
	struct v8_shapes *shapes;
	struct strings *strings;
	struct v8_vocabulary vocabulary;
	struct table known;
	bool has_failed; /* memory ran out, and some name was 0 for that reason */
};

void v8_names_init(struct v8_names *names, struct v8_shapes *shapes, struct strings *strings);
void v8_names_free(struct v8_names *names);

/* All return an id in `strings`, which is 0 where there is no name. */
uint32_t v8_name_text(struct v8_names *names, const char *text);
/* "Session", or for other things than objects a group such as "(string)". */
uint32_t v8_name_class(struct v8_names *names, uint64_t object, const struct v8_shape *shape);
uint32_t v8_name_closure(struct v8_names *names, uint64_t function);
uint32_t v8_name_file(struct v8_names *names, uint64_t script);
/* From a string that is known to be an identifier of the source. */
uint32_t v8_name_identifier(struct v8_names *names, uint64_t string);
uint32_t v8_name_variable(struct v8_names *names, uint64_t context, uint32_t slot);
/* "name", "#name" or "[kName]"; CENSUS_KEY for a key that the source does not spell. */
uint32_t v8_name_key(struct v8_names *names, uint64_t key);
/* The same for a slot of the objects of `map`, or of their property array. */
uint32_t v8_name_field(struct v8_names *names, uint64_t map, uint32_t slot,
		       bool is_in_property_array);
