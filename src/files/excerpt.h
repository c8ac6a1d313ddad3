/* The part of a recording that a download asks for. */
#pragma once

#include "files/formats.h"

/* As `route`: the stacks that belong to no request. */
#define EXCERPT_NO_ROUTE "none"

/* Each is as the client spelled it. NULL or "" leaves it open. */
struct excerpt {
	const char *event; /* chooses the stacks; metrics and events stay */
	const char *route; /* "GET /users/:id" */
	const char *pid, *thread;
};

/*
 * Removes from `recording` what `excerpt` leaves out. Returns -ENODATA where a file of `format`
 * would then be empty, and -EINVAL for a bad `pid`.
 */
int excerpt_cut(struct recording *recording, const struct excerpt *excerpt,
		const struct format *format, struct error *error);
