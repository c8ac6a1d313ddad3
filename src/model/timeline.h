/* What each series did in each step of time. It stays bounded by doubling its step. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/table.h"

#define MAX_TIMELINE_POINTS 100000

struct point {
	struct {
		uint64_t time;	 /* Unix time of the step's start */
		uint32_t series; /* an index into metrics.series */
		uint32_t bucket; /* of a histogram; otherwise 0 */
	} key;
	/* A counter's increase, the step's last reading, or a bucket's sum in nanoseconds. */
	double value;
	uint64_t count, max_ns; /* of a bucket */
	bool is_reading;
};

struct timeline {
	uint64_t step;	     /* 0 keeps nothing */
	struct table points; /* of struct point */
};

void timeline_init(struct timeline *timeline);
void timeline_free(struct timeline *timeline);
/* Adds `change` to the point of the step that holds its time. */
int timeline_add(struct timeline *timeline, const struct point *change);
