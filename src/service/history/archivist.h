/* The thread that writes history, so that a slow disk holds up nothing else. */
#pragma once

#include <pthread.h>

#include "service/history/shelf.h"
#include "service/hub.h"
#include "service/privilege/sandbox.h"

struct archivist {
	const struct service_settings *settings;
	int history_fd; /* -1, as is shelf.fd, where there is no history */
	struct shelf shelf;
	struct hub *hub;
	pthread_t thread;
	bool is_running;
};

/* Needs privilege. Where the default state directory will not do, both go on without history. */
int archivist_prepare(struct archivist *archivist, const struct service_settings *settings,
		      const struct account *owner, struct error *error);
int archivist_start(struct archivist *archivist, struct hub *hub, struct error *error);
/* After hub_close(): waits for the last segment to be written. */
void archivist_finish(struct archivist *archivist);
