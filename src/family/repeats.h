/*
 * The readings that a timeline draws, as one process last gave them. While the process does not run
 * they stay true, so they are repeated each second instead of being read again.
 */
#pragma once

#include "base/vec.h"
#include "model/metrics.h"

struct repeated_reading {
	enum metric_id metric;
	char thread[24];
	double value;
};

struct repeats {
	VEC(struct repeated_reading) readings;
	bool is_incomplete;
};

void repeats_clear(struct repeats *repeats);
void repeats_free(struct repeats *repeats);
/* Keeps it if it is one that is drawn. */
void repeats_note(struct repeats *repeats, const struct series_name *name, double value);
/* Returns 0 or -ENOMEM. */
int repeats_publish(const struct repeats *repeats, struct metrics *metrics, const char *service,
		    const char *pid);
