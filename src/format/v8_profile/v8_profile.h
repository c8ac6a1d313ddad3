/*
 * The profiles that V8 and its tools write as JSON, told apart by their keys: a .cpuprofile, old or
 * new, a .heapprofile, a DevTools trace, and the ticks of `node --prof-process --preprocess`.
 */
#pragma once

#include "format/input.h"

/* True for any JSON, so that the reader can say what it lacks. */
bool v8_profile_recognises(const struct input *input);
int v8_profile_read(struct input *input);
