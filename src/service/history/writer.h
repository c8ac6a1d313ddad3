/*
 * The two threads that keep history, so that a slow disk holds up nothing else. One writes each
 * segment. The other summarises and deletes, and holds up not even that.
 */
#pragma once

#include <pthread.h>

#include "service/hub.h"
#include "service/privilege/sandbox.h"
#include "service/settings.h"

struct history_writer {
	const struct service_settings *settings;
	struct history_place place;
	struct hub *hub;
	struct upkeep *upkeep; /* has the store; NULL where there is no history */
	pthread_t thread;
	bool is_running;
};

/* Needs privilege. Where the default state directory will not do, both go on without history. */
int history_writer_prepare(struct history_writer *writer, const struct service_settings *settings,
			   const struct account *owner, struct error *error);
int history_writer_start(struct history_writer *writer, struct hub *hub, struct error *error);
/*
 * After hub_close(): waits for the last segment, but for no summary, and lets another service claim
 * the store. `place` can still be read.
 */
void history_writer_finish(struct history_writer *writer);
