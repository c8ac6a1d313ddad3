/* The INI file. What its keys mean is up to the caller. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/strings.h"

#define MAX_CONFIG_BYTES (256 * KIB)

/* `key` is in lower case, with hyphens. `value` lasts as long as the parser's `texts`. */
typedef int config_setter(void *context, const char *key, const char *value, struct error *error);

struct config_parser {
	const char *path; /* for messages */
	struct strings *texts;
	config_setter *set;
	void *context;
};

/* Stops at the first mistake, and reports it with file and line. */
int config_parse(const struct config_parser *parser, const char *text, size_t size,
		 struct error *error);

/* Reads yes or no, and their usual synonyms. */
int config_parse_flag(const char *value, bool *flag, struct error *error);
