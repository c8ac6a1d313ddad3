/* Names for the processes of a systemd unit. */
#pragma once

#include "target/application.h"

/*
 * The unit's name, or where the unit holds several applications, the first of the target's own
 * names that tells it from the others. It depends only on what runs in the unit now. False where
 * the target is not directly in a unit: below one are users' sessions and containers.
 */
bool unit_name(const struct target *target, const struct application *application,
	       char name[MAX_SERVICE_NAME]);
