/*
 * pprof, with every profile as a column. A frame's kind and tier are the name of its mapping, such
 * as "[js turbofan]", or "[js awaiting]" for a suspended caller; native code has its file there.
 * Ticks, processes and notes are kept too.
 */
#pragma once

#include "format/format.h"

#define PPROF_EXTENSION_VERSION 1
#define PPROF_AWAITING "awaiting"

/* Gzipped. */
int pprof_write(FILE *out, const struct recording *recording, const struct write_options *options,
		struct error *error);
int pprof_read(struct input *input);
bool pprof_recognises(const struct input *input);
