/*
 * A pprof profile that a continuous profiler accepts, however busy the host. By default Pyroscope
 * refuses a profile of over 16,000 samples, or of more than its burst of 2 MB uncompressed. It also
 * makes a series of each set of sample labels, and allows 5,000 in all.
 */
#pragma once

#include <stdio.h>

#include "base/macros.h"
#include "model/recording.h"

#define MAX_COMPACT_SAMPLES 16000
/* Half of the burst, which the hosts of a fleet share. */
#define MAX_COMPACT_BYTES MIB
/* Stands for the callees that were left out. */
#define NAME_OTHER_CALLEES "[other]"

/*
 * Writes `recording` with `service` as the only label, and without ticks. Where that is still too
 * large, the lightest branches become NAME_OTHER_CALLEES. No weight is lost.
 */
int compact_profile_write(FILE *out, const struct recording *recording);
