/* The process that samples, parses and serves, without privilege. */
#pragma once

#include "service/settings.h"
#include "service/token.h"

/* What a worker gets from the process that starts it. */
struct worker_brief {
	const struct service_settings *settings;
	const struct token *token;
	int channel;
	/* A file in memory: the last worker's totals, if any, which this one replaces as it ends.
	 */
	int totals_fd;
};

/* Runs until SIGTERM, or a while after the last target that it can have has ended. */
int worker_run(const struct worker_brief *brief, struct error *error);
