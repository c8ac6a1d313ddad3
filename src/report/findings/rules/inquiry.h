/* A recording as the rules see it. */
#pragma once

#include "model/labels.h"
#include "report/findings/finding.h"
#include "report/summary.h"
#include "report/trends.h"

/* A share of less time than this says nothing. */
#define SHORTEST_JUDGED (500 * MILLISECOND)

struct inquiry {
	const struct recording *recording;
	const struct metrics *metrics;
	struct trends trends;
	struct findings *findings;
};

/* Returns 0 or -ENOMEM. Close it in either case. */
int inquiry_open(struct inquiry *inquiry, const struct recording *recording,
		 struct findings *findings);
void inquiry_close(struct inquiry *inquiry);

struct subject subject_of_series(const struct inquiry *inquiry, const struct series *series);
struct subject subject_of_process(const struct inquiry *inquiry, uint32_t pid);
/* For how long it was watched. */
uint64_t watched_time(const struct inquiry *inquiry, const struct subject *subject);

/* The series of a metric whose only label is `pid`, or NULL; and its value, or 0. */
const struct series *process_series(const struct inquiry *inquiry, enum metric_id metric,
				    const struct subject *subject);
double process_value(const struct inquiry *inquiry, enum metric_id metric,
		     const struct subject *subject);

/* The CPU quota that held it back, in CPUs; 0 where none did. */
double throttling_quota(const struct inquiry *inquiry, const struct subject *subject);
