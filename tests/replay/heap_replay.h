/*
 * A census of a recorded heap. A recording has only the blocks that its expectations depend on, and
 * the rest reads as zeroes. An expectation is "CLASS COUNT HOLDER|HOLDER...".
 */
#pragma once

#include "replay/recording.h"
#include "v8/census/census.h"

#define HEAP_RECORDING_DIRECTORY "tests/replay/heaps"

struct heap_replay {
	struct memory memory;
	struct v8_recording *recording;
	struct v8_layout layout;
	struct v8_object_layout objects;
	struct v8_source source;
};

/* Finds the first isolate and its spaces. False where that fails. */
bool heap_replay_open(struct heap_replay *replay, struct v8_recording *recording);
/* Copies and counts. `write` may be NULL. */
int heap_replay_census(struct heap_replay *replay, struct census *census, heap_graph_writer *write,
		       void *context);
/* What the census has for the class that `expectation` starts with, in the same form. */
void heap_replay_describe(const struct census *census, const char *expectation, char *text,
			  size_t size);
