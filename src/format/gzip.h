#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"

/* A stream that compresses into `out`; NULL when memory ran out. Closing it leaves `out` open. */
FILE *gzip_open(FILE *out);

bool gzip_recognises(const char *bytes, size_t size);
/*
 * Unpacks every member, and adds a NUL. The caller frees `*plain`. The message of a failure is a
 * clause, as json_parse()'s is.
 */
int gzip_unpack(const char *bytes, size_t size, size_t limit, char **plain, size_t *plain_size,
		struct error *error);
