/*
 * Where the thread that drives the recorder hands what it takes to the threads that answer clients
 * and write history. They work on copies, so no client and no disk ever holds up sampling.
 */
#pragma once

#include "base/clock.h"
#include "format/format.h"

#define MAX_WINDOWS 32

struct hub;

/* `options` are those of the scrapes, and borrowed. */
struct hub *hub_new(const struct write_options *options);

/* For the recorder's thread. */

/* Readable while someone waits for a fresh take. */
int hub_wake_fd(const struct hub *hub);
/* To be called at each step. True when someone waits: then take, and publish. */
bool hub_poll(struct hub *hub);
/* Takes `taken`, which may be NULL. */
void hub_publish(struct hub *hub, struct recording *taken);
/* Starts the totals from those of an earlier worker. */
void hub_inherit(struct hub *hub, const struct metrics *metrics);
/* Ends a segment of history. While the last is still being written, this one grows, for a while. */
void hub_seal(struct hub *hub);
/* Ends every wait, now and later, and seals what is left. */
void hub_close(struct hub *hub);

/* For the history's thread. */

/* Lets go of the segment that it gave last, and waits for another. NULL after the last. */
const struct recording *hub_next_segment(struct hub *hub);

/* For any other thread. */

bool hub_is_sampling(struct hub *hub);
/* Waits until all that happened before this call has been published, or for two seconds. */
void hub_refresh(struct hub *hub);
/* `metrics` must have been initialised. */
int hub_copy_totals(struct hub *hub, struct metrics *metrics);
/* The same, with the series that were made after that monotonic time as 0. */
int hub_copy_totals_for_scraper(struct hub *hub, uint64_t zero_after, struct metrics *metrics);
/* What history may not hold yet. It holds everything from before the result's start. */
struct recording *hub_copy_unwritten(struct hub *hub);

struct profile_order {
	uint64_t duration;
	const char *service; /* a name or a glob, or NULL for all */
	bool (*is_cancelled)(void *context);
	void *context;
};

/* Records from now, for that long or until the hub closes. -EBUSY past MAX_WINDOWS at once, or
 * -ECANCELED. */
int hub_record(struct hub *hub, const struct profile_order *order, struct recording **recording);
