/*
 * The part of history that one running service writes. One thread adds segments, and another may
 * call store_upkeep() meanwhile.
 */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "model/recording.h"
#include "service/history/retention.h"

struct store {
	int history_fd, fd; /* the first is borrowed */
	unsigned number;
	atomic_bool is_released;
	struct history_limits limits;
	struct steady_clock clock;

	uint64_t next_number;
	struct coverage
		unwritten; /* its losses: segments that failed since the last that did not */

	atomic_uint_least64_t bytes;
	atomic_uint_least64_t window; /* which five minutes the newest segment started in */
	uint64_t summarised_window, next_pruning; /* the upkeep's own */

	pthread_mutex_t saving; /* held while the upkeep saves a file */
};

/* Locks the first store that is free. */
int store_claim(struct store *store, int history_fd, const struct history_limits *limits,
		struct error *error);
/* Lets another service claim it at once. An upkeep under way soon ends, and writes nothing more. */
void store_release(struct store *store);

/* Adds a segment whole or not at all. One that fails is recorded as a loss once there is room. */
int store_add(struct store *store, const struct recording *segment);
/* Tries to record those losses now. */
int store_add_losses(struct store *store);

/* Writes the summaries that are due, and deletes what is past the limits. Quick where neither is.
 */
int store_upkeep(struct store *store);
