/* The censuses that a session takes by itself, one at a time, and the events that they give. */
#pragma once

#include "events/memory/heaps.h"
#include "model/census_event.h"

/* The one that is under way. */
struct censuses {
	uint32_t pid, tid; /* 0 while there is none */
	int fd;
	struct census_digest *digest;
	size_t received;
	uint32_t major_collections; /* at its start */
	uint64_t started_at, next_at;
};

/* The first event of a process's latest census, which its exit repeats. */
struct last_census {
	struct event event; /* its texts are in `texts` */
	struct strings texts;
};

/* Starts one if `heap` has passed a threshold and no other is under way. */
void censuses_consider(struct censuses *censuses, struct tracee *tracee, const struct heaps *heaps,
		       const struct heap *heap, uint64_t now);
/* Takes in what has come of that process's. It never waits. */
void censuses_poll(struct censuses *censuses, struct tracee *tracee, struct heaps *heaps,
		   struct last_census *last, uint64_t now);
/* Gives up that process's. */
void censuses_abandon(struct censuses *censuses, const struct tracee *tracee);
