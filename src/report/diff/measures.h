/* Which of two recordings' figures changed beyond chance. Of each, less is better. */
#pragma once

#include "report/diff/figures.h"

enum topic {
	TOPIC_LOAD, /* which is neither better nor worse */
	TOPIC_STALLS,
	TOPIC_ROUTES,
	TOPIC_CALLS,
	TOPIC_ERRORS,
	TOPIC_MEMORY,
	TOPIC_COUNT,
};

enum measure_unit {
	IN_NUMBER,
	IN_SHARE,
	IN_NANOSECONDS,
	IN_BYTES,
};

/* How a real change is told from chance. */
enum measure_test {
	BY_NOTHING,
	BY_RATE,
	BY_SHARE,
	BY_QUANTILE,
	BY_RATE_OR_LENGTH, /* there are fewer, or they are shorter */
	BY_FINDING,	   /* the side that has more has a finding of it */
	BY_SIZE,	   /* it is a reading, and no sample */
};

struct measure_kind {
	const char *title;
	enum topic topic;
	enum measure_unit unit;
	enum measure_test test;
	double least; /* a smaller difference does not matter */
	double quantile;
};

extern const struct measure_kind measure_kinds[MEASURE_COUNT];

/* Returns 0 or -ENOMEM. Free them either way. */
int measures_compare(struct measures *measures, const struct recording *before,
		     const struct recording *after);
void measures_free(struct measures *measures);

static inline const struct measure_kind *kind_of(const struct measure *measure)
{
	return &measure_kinds[measure->key.id];
}

static inline bool measure_is_paired(const struct measure *measure)
{
	return measure->sides[DIFF_BEFORE].is_known && measure->sides[DIFF_AFTER].is_known;
}

/* As a fraction of what it was; infinite where that was 0. */
double measure_growth(const struct measure *measure);
/* The one that grew most beyond noise, if by more than `threshold`; else NULL. */
const struct measure *measures_worst(const struct measures *measures, double threshold);
