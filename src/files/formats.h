/* Which format a file has, and saving and loading by it. A format is one row in formats.c. */
#pragma once

#include "format/format.h"

enum format_holds {
	HOLDS_FIRST_PROFILE = 1 << 0,
	HOLDS_ALL_PROFILES = 1 << 1,
	HOLDS_EVENTS = 1 << 2, /* each one, not only stalls */
};

struct format {
	const char *extensions[3]; /* ".pb.gz"; NULL ends them */
	const char *summary;
	unsigned holds;
	/* Errors of `out` stick, and are the caller's to check. */
	int (*write)(FILE *out, const struct recording *recording,
		     const struct write_options *options, struct error *error);
	/* Where it can be read. A file is known by its content, never by its name. */
	int (*read)(struct input *input);
	bool (*recognises)(const struct input *input);
};

/* NULL past the last. */
const struct format *format_at(size_t index);
/* By extension; "-" is folded stacks. NULL, with a message that lists the choices, for any other.
 */
const struct format *format_for_path(const char *path, struct error *error);

/* Writes `path` whole or not at all, in the format that its name asks for. */
int format_save(const char *path, const struct recording *recording,
		const struct write_options *options, struct error *error);

/* Reads any format that can be read, gzipped or not; "-" is standard input. -ENODATA if empty. */
int format_load(const char *path, struct recording **recording, struct error *error);
/* The same from memory. `name` is for messages. */
int format_parse(const char *name, const void *bytes, size_t size, struct recording **recording,
		 struct error *error);
