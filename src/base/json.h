/*
 * Reading JSON. A document is one array of values in the order of the text, so it is small, and
 * every function here takes NULL for a value that is missing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define MAX_JSON_DEPTH 4096 /* a call tree nests twice for each frame */
#define MAX_JSON_VALUES 50000000

enum json_type {
	JSON_MISSING,
	JSON_NULL,
	JSON_BOOLEAN,
	JSON_NUMBER,
	JSON_STRING,
	JSON_ARRAY,  /* its items follow it */
	JSON_OBJECT, /* its keys follow it, each followed by its value */
};

struct json {
	const char *text;
	uint32_t span; /* how many values this one covers, itself included */
	enum json_type type;
};

/*
 * Parses `text`, which must have a NUL at `size`, and decodes its strings in place; it must outlive
 * the document. Release that with free(). The message of a failure is a clause that says what is
 * wrong and at which byte, for the caller to put in a sentence.
 */
int json_parse(char *text, size_t size, struct json **document, struct error *error);

static inline enum json_type json_type(const struct json *value)
{
	return value ? value->type : JSON_MISSING;
}

/* The value under `key`, in time that grows with the number of keys. */
const struct json *json_get(const struct json *object, const char *key);
/* The number of an array's items, by counting them. */
size_t json_count(const struct json *array);

/* NULL unless it is a string. A NUL or a lone surrogate in it has become U+FFFD. */
const char *json_string(const struct json *value);
/* These give `otherwise` unless it is a finite number, and for json_int() a whole one that fits. */
double json_double(const struct json *value, double otherwise);
int64_t json_int(const struct json *value, int64_t otherwise);
bool json_is_true(const struct json *value);

/* An array's items or an object's keys: the first where `previous` is NULL, and NULL at the end. */
const struct json *json_next(const struct json *container, const struct json *previous);

#define json_for_each(item, array)                                                                 \
	for (const struct json *(item) = json_type(array) == JSON_ARRAY ? json_next(array, NULL)   \
									: NULL;                    \
	     (item); (item) = json_next(array, item))
