/*
 * The totals of a recorded heap. An expectation is "usage SPACE TOTAL USED AVAILABLE" or
 * "usage external BYTES", in units of 64 KiB, or "usage TCP HANDLES".
 */
#pragma once

#include "replay/heap_replay.h"

#define USAGE_RECORDING_DIRECTORY "tests/replay/usage"
#define USAGE_PREFIX "usage "

/* What the heap has for the subject of `expectation`, in the same form; "" where it is unread. */
void usage_replay_describe(struct heap_replay *replay, const char *expectation, char *text,
			   size_t size);
