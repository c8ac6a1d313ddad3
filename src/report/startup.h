/* A command's start-up, from its events. */
#pragma once

#include "report/words.h"

struct startup_parts {
	VEC(const struct event *) events; /* longest first */
};

/* Returns 0 or -ENOMEM. Free the list in either case. */
int summarize_startup(const struct recording *recording, const struct event *startup,
		      struct startup_parts *parts);

/* "express", "the application's own code"... */
struct words startup_part_words(const struct event *part);
/* "port 3000", or "a Unix socket". */
struct words startup_socket_words(const struct event *startup);
