/* The part of history that one running service writes. */
#pragma once

#include "model/recording.h"
#include "service/settings.h"

struct shelf {
	int history_fd, fd;
	struct history_limits limits;
	uint64_t bytes;
	uint64_t next_pruning; /* Unix time */
};

/* Locks the first shelf that is free, until the process ends. */
int shelf_claim(struct shelf *shelf, int history_fd, const struct history_limits *limits,
		struct error *error);
/* Adds a segment whole or not at all, and removes those past the limits. */
int shelf_add(struct shelf *shelf, const struct recording *segment);
