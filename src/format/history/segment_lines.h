/* History of version 1: a segment's events and metrics as JSON lines. It is only read. */
#pragma once

#include "base/error.h"
#include "model/recording.h"

#define LINES_VERSION 1

/* Adds to what the segment's pprof held. `text` is overwritten. A failure's message is a clause. */
int segment_lines_read(char *text, struct recording *recording, struct error *error);
