#pragma once

#include "target/application.h"

/* Its name in pm2, else its systemd unit's, else its package's or script's. The caller frees it. */
char *service_name_find(const struct target *target);
