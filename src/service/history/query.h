/* Reading what the service kept. It works while the service runs, and after it has died. */
#pragma once

#include "base/error.h"
#include "model/recording.h"

#define DEFAULT_STATE_DIRECTORY "/var/lib/nodeprof"

struct history_query {
	/* Unix time; 0 leaves that end open. A range that has only a start ends now. */
	uint64_t since, until;
	const char *service; /* a name or a glob, or NULL for all */
	/* If set, asked before each file. True ends the query with -ECANCELED. */
	bool (*is_cancelled)(void *context);
	void *context;
};

/* Where a running service keeps its history. */
struct history_place {
	int history_fd; /* -1 where it keeps none */
	unsigned store;
};

/*
 * A new, sorted recording of all that `query` covers, with one report of each stall. What cannot be
 * read is a loss in its coverage. `state_directory` may be NULL for the default. -ENODATA, with a
 * message that says what is kept, where the range holds nothing.
 */
int history_read(const char *state_directory, const struct history_query *query,
		 struct recording **recording, struct error *error);

/* The same for the service itself, with what it has yet to write. An empty range is no error. */
int history_read_live(const struct history_place *place, const struct recording *unwritten,
		      const struct history_query *query, struct recording **recording,
		      struct error *error);
