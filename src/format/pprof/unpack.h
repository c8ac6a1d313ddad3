/* From bytes to pprof's messages. */
#pragma once

#include "format/input.h"
#include "pprof.pb-c.h"

#define MAX_PPROF_COLUMNS 256
#define MAX_UNPACKED_MEMORY (4096 * MIB)

/*
 * On success it has strings and columns, and every sample a value for each column. Release it
 * either way, with pprof__profile__free_unpacked().
 */
int pprof_unpack(struct input *input, Pprof__Profile **file);
