/*
 * The awaits of a recorded heap, as `dump` and as BPF find them. The expectations are
 * "waiting METHOD URL NAME:LINE..." and "running on DESCRIPTOR NAME:LINE...", innermost first.
 */
#pragma once

#include "replay/heap_replay.h"
#include "target/target.h"

#define AWAIT_RECORDING_DIRECTORY "tests/replay/awaits"
#define MAX_AWAIT_TEXT 512

bool await_replay_is_for(const struct v8_recording *recording);
/* Adds, as constants, what nodeprof learns from the binary and the process. */
bool await_replay_prepare(struct v8_recording *recording, struct target *target);

void await_replay_waiting(struct heap_replay *replay, char text[MAX_AWAIT_TEXT]);
void await_replay_running(struct heap_replay *replay, char text[MAX_AWAIT_TEXT]);
/* Whether both are as expected. */
bool await_replay_holds(struct v8_recording *recording, bool explains);
