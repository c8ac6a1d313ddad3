/* The reader of each kind of V8 profile, from the root of its JSON. */
#pragma once

#include "format/v8_profile/wall_time.h"

int cpuprofile_read(struct input *input, const struct json *root);
int heapprofile_read(struct input *input, const struct json *root);
int tick_log_read(struct input *input, const struct json *root);
int devtools_trace_read(struct input *input, const struct json *events);

/* Adds a whole .cpuprofile as the thread in `key`. A trace may hold several. */
int cpuprofile_add_thread(struct wall_time *wall, const struct json *root, struct sample_key key);
