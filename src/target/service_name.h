#pragma once

#include "target/target.h"

#define MAX_SERVICE_NAME 128

/* Its systemd unit, else its package's name, else its script's. The caller frees it. */
char *service_name_find(const struct target *target);
