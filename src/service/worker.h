/* The process that samples, parses and serves, without privilege. */
#pragma once

#include <signal.h>

#include "service/settings.h"
#include "service/token.h"

/*
 * Like SIGTERM, but downloads that are being read are finished. A worker that has any left once it
 * has let go of all else sends REQUEST_READY again, and can be replaced from then on.
 */
#define SIGNAL_RETIRE SIGUSR1

/* What a worker gets from the process that starts it. */
struct worker_brief {
	const struct service_settings *settings;
	const struct token *token;
	int channel;
	/* A file in memory: the last worker's totals, if any, which this one replaces as it ends.
	 */
	int totals_fd;
};

/*
 * Runs until it is signalled, or a while after the last target that it can have has ended. The
 * server's threads run on, so the process must then end.
 */
int worker_run(const struct worker_brief *brief, struct error *error);
