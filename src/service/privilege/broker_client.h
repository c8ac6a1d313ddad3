/* The worker's end of the channel to the broker. */
#pragma once

#include "service/privilege/channel.h"

/* From now on, the broker opens a target's files, places uprobes and starts CPU timers. */
void broker_client_start(int channel);

/* As census_spawn(). */
int broker_client_start_census(const struct census_order *order);

/* Sends REQUEST_READY or REQUEST_ALIVE. It fails once the broker is gone. */
int broker_client_tell(enum request_type type);
