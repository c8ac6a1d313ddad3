/* A whole recording, without loss: a .nodeprof file, and each file of history from version 2. */
#pragma once

#include "format/format.h"

#define RECORDING_FILE_MAGIC "nodeprof recording"
/* Only a change that an earlier reader would misread raises it. Version 1 is segment_lines.h. */
#define RECORDING_FILE_VERSION 2

/* Writes it gzipped. Errors of `out` stick. */
int recording_file_write(FILE *out, const struct recording *recording,
			 const struct write_options *options, struct error *error);

/* These take the bytes already unpacked. */
bool recording_file_recognises(const struct input *input);
int recording_file_read(struct input *input);

/* How many things a later release had put in the file, which reading it had to leave out. */
uint64_t recording_file_skipped(const struct recording *recording);
