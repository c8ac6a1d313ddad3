/*
 * What each series did in each step of time.
 *
 * To stay bounded it first lengthens its step, while hundreds of steps remain. Then it lets
 * neighbouring buckets of a histogram share a point. Only past MAX_TIMELINE_POINTS does it give up
 * more steps. Counts, sums and maxima are exact throughout.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/table.h"

#define ENOUGH_STEPS 200
#define ROOMY_TIMELINE_POINTS 400000
#define MAX_TIMELINE_POINTS 1500000
#define MAX_BUCKET_WIDTH 8

struct point {
	struct {
		uint64_t time;	 /* Unix time of the step's start */
		uint32_t series; /* an index into metrics.series */
		uint32_t bucket; /* of a histogram; otherwise 0 */
	} key;
	/* A counter's increase, the mean of the step's readings, or a bucket's sum in nanoseconds.
	 */
	double value;
	uint64_t count;	 /* of readings, or in a bucket */
	uint64_t max_ns; /* in a bucket */
	double last;	 /* of the readings */
	float peak;	 /* likewise */
	bool is_reading;
};

struct timeline {
	uint64_t step; /* 0 keeps nothing */
	/* How many buckets share a point, which has the middle one's number. A power of two. */
	uint32_t bucket_width;
	uint32_t bucket_points;
	uint64_t first, last; /* times of points */
	struct table points;  /* of struct point */
};

void timeline_init(struct timeline *timeline);
void timeline_free(struct timeline *timeline);
/* Adds `change` to the point of the step that holds its time. A single reading needs only `value`.
 */
int timeline_add(struct timeline *timeline, const struct point *change);
/* Makes it at least this coarse, so that it can take the points of another. */
int timeline_coarsen(struct timeline *timeline, uint64_t step, uint32_t bucket_width);

/* The longest of the steps in use that still gives ENOUGH_STEPS in `duration`; at least a second.
 */
uint64_t timeline_step_for(uint64_t duration);
