/* One thing that two recordings both have a figure for, such as a route's p50. Less is better. */
#pragma once

#include "model/recording.h"
#include "report/diff/chance.h"
#include "report/diff/match.h"

enum change_verdict {
	CHANGE_NONE,
	CHANGE_NOISE, /* two runs of the same code can differ as much */
	CHANGE_MORE,
	CHANGE_LESS,
};

enum measure_id {
	MEASURE_REQUESTS,
	MEASURE_STALLS,
	MEASURE_STALLED,
	MEASURE_LONGEST_STALL,
	MEASURE_P50,
	MEASURE_P99,
	MEASURE_FAILED,
	MEASURE_ROUTE_CPU,
	MEASURE_HTTP_CALLS,
	MEASURE_RPC_CALLS,
	MEASURE_DB_CALLS,
	MEASURE_ROUTE_CALLS,	 /* of one statement, for each request of one route */
	MEASURE_STATEMENT_CALLS, /* of one statement, for each request of the service */
	MEASURE_STATEMENT_P50,
	MEASURE_STATEMENT_P99,
	MEASURE_STATEMENT_FAILED,
	MEASURE_ERRORS,
	MEASURE_FAILED_CALLS,
	MEASURE_LEAK,
	MEASURE_ALIVE,
	MEASURE_RESIDENT,
	MEASURE_COUNT,
};

enum topic {
	TOPIC_LOAD, /* which is neither better nor worse */
	TOPIC_STALLS,
	TOPIC_ROUTES,
	TOPIC_CALLS,
	TOPIC_STATEMENTS,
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

/* One side of a measure. */
struct figure {
	bool is_known, has_finding;
	bool is_bound; /* the truth is less */
	double value;
	struct frequency frequency;
	double sampled;		     /* calls */
	struct histogram *durations; /* or NULL */
};

struct measure {
	struct measure_key {
		uint32_t id;			    /* enum measure_id */
		uint32_t service, route, statement; /* strings, each of which may be "" */
	} key;
	struct figure sides[DIFF_SIDES];
	enum change_verdict verdict; /* CHANGE_NONE too where a side is unknown */
	bool has_too_few;	     /* the change is large, but so few could give it by chance */
};

struct measures {
	struct strings strings;
	struct table table; /* of struct measure */
	/* Those worth a row: by topic, and in each the worse, the better, and then the rest. */
	VEC(const struct measure *) rows;
};

static inline const struct measure_kind *kind_of(const struct measure *measure)
{
	return &measure_kinds[measure->key.id];
}

static inline bool measure_is_paired(const struct measure *measure)
{
	return measure->sides[DIFF_BEFORE].is_known && measure->sides[DIFF_AFTER].is_known;
}
