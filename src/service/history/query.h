/* Reading what the service kept. It works while the service runs, and after it has died. */
#pragma once

#include "base/error.h"
#include "model/recording.h"

#define DEFAULT_STATE_DIRECTORY "/var/lib/nodeprof"

struct history_query {
	uint64_t since, until; /* Unix time; 0 leaves that end open */
	const char *service;   /* or NULL for all */
};

/*
 * A new, sorted recording of all that `query` covers. `state_directory` may be NULL for the
 * default. -ENODATA, with a message that says what is kept, where that is nothing. A damaged
 * segment is left out, with a note.
 */
int history_read(const char *state_directory, const struct history_query *query,
		 struct recording **recording, struct error *error);

/*
 * For the service itself: adds what `query` covers of one shelf's segments, leaving out those that
 * start at or after the Unix time `before`.
 */
int history_read_shelf(int shelf_fd, const struct history_query *query, uint64_t before,
		       struct recording *recording, struct error *error);
