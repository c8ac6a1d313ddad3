/* Events and metrics, which pprof has no place for, as JSON lines. docs/service.md describes them.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "model/recording.h"

#define HISTORY_VERSION 1

/* Errors of `out` stick. */
int segment_lines_write(FILE *out, const struct recording *recording);

/* Adds to what the segment's pprof held. `text` is overwritten. A failure's message is a clause. */
int segment_lines_read(char *text, struct recording *recording, struct error *error);
