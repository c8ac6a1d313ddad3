/*
 * A file that appears whole or not at all: written under a temporary name, mode 0600, owned by the
 * user who ran sudo, then renamed. A full disk leaves an earlier file of that name as it was.
 */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "base/error.h"

struct outfile {
	FILE *stream;
	const char *path;
	char temporary[PATH_MAX]; /* empty for a pipe or a device, which is written in place */
};

/* Whether `path` could be written now. Leaves nothing behind. */
int outfile_check(const char *path, struct error *error);

/* `path` must outlive the file; "-" is standard output. */
int outfile_open(struct outfile *file, const char *path, struct error *error);
/* Checks the stream's sticky error and puts the file in place. It is closed either way. */
int outfile_commit(struct outfile *file, struct error *error);
void outfile_discard(struct outfile *file);
