/* Puts what is known of a process's heaps into the recording, under prom-client's names. */
#pragma once

#include "events/memory/heaps.h"

/* Every second: the few that timelines and findings follow, and most only if they have changed. */
void gauges_follow(struct heap *heap, struct tracee *tracee, uint64_t now);
/* Once for each recording: all the others. */
void gauges_complete(struct heaps *heaps, struct tracee *tracee, uint64_t now);
