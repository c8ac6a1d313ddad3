/*
 * The profile of Chrome DevTools and `node --cpu-prof`.
 *
 * It has one timeline, and viewers weigh a sample by the time until the next. So the busiest
 * JavaScript thread keeps its real times, and the other threads follow it, without their idle time.
 * What the format has no field for is under keys named "nodeprof", which viewers skip.
 * format/v8_profile reads it.
 */
#pragma once

#include "format/format.h"

#define CPUPROFILE_EXTENSION_VERSION 1

int cpuprofile_write(FILE *out, const struct recording *recording,
		     const struct write_options *options, struct error *error);
