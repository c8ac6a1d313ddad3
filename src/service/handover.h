/* A reload replaces the worker. Its totals pass to the next, so that no counter is reset. */
#pragma once

#include "service/hub.h"

void handover_leave(int fd, struct hub *hub);
/* An empty file is no failure. */
void handover_receive(int fd, struct hub *hub);
