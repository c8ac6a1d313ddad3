/*
 * Starts `nodeprof census`, which takes one census for a session. It is a fresh program, so it
 * shares neither the session's memory nor its probes.
 */
#pragma once

#include "model/census_digest.h"

#define CENSUS_COMMAND "census"

/*
 * Returns a pipe that will have the whole digest, or end early; or -EBUSY while the last one's
 * process still runs. `user` is whom it becomes, and may be NULL for the default.
 */
int census_spawn_as(const struct census_order *order, const char *user);
int census_spawn(const struct census_order *order);

/* Collects that process if it has ended. It never waits. */
void census_reap(void);
