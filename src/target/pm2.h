/* pm2 runs every application through a script of its own, so only pm2 can say which is which. */
#pragma once

#include "target/application.h"

/* The name in `pm2 list`, also for the application's children; "pm2" for pm2 itself. */
bool pm2_name(const struct target *target, const struct application *application,
	      char name[MAX_SERVICE_NAME]);
/* The same from `size` bytes of /proc/PID/environ and a NUL after them, which it changes. */
bool pm2_name_in(char *environment, size_t size, char name[MAX_SERVICE_NAME]);
