/*
 * Ten seconds of an imagined server, with round figures that tests can work out by hand.
 *
 * CPU, at 100 Hz: `median` for 1 s from second 2, which is also the one stall (GET /report/:id);
 * `render` for 3 s from second 5 (GET /users/:id), a third of it in a builtin; and on a worker,
 * `walk`, three calls deep in itself, for the last second.
 */
#pragma once

#include "base/clock.h"
#include "model/recording.h"

#define SHOP_START (1772360100 * SECOND)
#define SHOP_PID 4242

/* A function's name that is trouble in every syntax. */
#define HOSTILE_NAME "</script><img src=x onerror=alert(1)>;\"\\\n\033[31m\xff"

/* Both abort when memory runs out. */
struct recording *shop_recording(void);
uint32_t shop_call(struct recording *recording, uint32_t caller, const char *name, const char *file,
		   uint32_t line);
