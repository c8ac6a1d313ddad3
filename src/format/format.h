/* Recordings to bytes and back. A format is one file here and one row in format.c. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "model/recording.h"

enum format_holds {
	HOLDS_FIRST_PROFILE = 1 << 0,
	HOLDS_ALL_PROFILES = 1 << 1,
	HOLDS_EVENTS = 1 << 2, /* each one, not only stalls */
};

struct write_options {
	const char *metric_prefix; /* or NULL */
};

struct format {
	const char *extensions[3]; /* ".pb.gz"; NULL ends them */
	const char *summary;
	unsigned holds;
	/* Errors of `out` stick, and are the caller's to check. */
	int (*write)(FILE *out, const struct recording *recording,
		     const struct write_options *options, struct error *error);
};

/* NULL past the last. */
const struct format *format_at(size_t index);
/* By extension; "-" is folded stacks. NULL, with a message that lists the choices, for any other.
 */
const struct format *format_for_path(const char *path, struct error *error);

/* Writes `path` whole or not at all, in the format that its name asks for. */
int format_save(const char *path, const struct recording *recording,
		const struct write_options *options, struct error *error);
