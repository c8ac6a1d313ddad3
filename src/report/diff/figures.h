/* What a recording says of stalls, routes, calls and memory, as figures that another can be set
 * against. */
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
	MEASURE_ERRORS,
	MEASURE_FAILED_CALLS,
	MEASURE_LEAK,
	MEASURE_ALIVE,
	MEASURE_RESIDENT,
	MEASURE_COUNT,
};

/* One side of a measure. */
struct figure {
	bool is_known, has_finding;
	bool is_bound; /* the truth is less */
	double value;
	struct frequency frequency;
	struct histogram *durations; /* or NULL */
};

struct measure {
	struct {
		uint32_t id;		   /* enum measure_id */
		uint32_t service, subject; /* strings; the subject is a route, a statement or "" */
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

/* Not where it was read from a file of stacks alone. */
bool has_figures(const struct recording *recording);
/* Fills `measures->table`, but for the verdicts. Returns 0 or -ENOMEM. */
int figures_read(struct measures *measures, const struct recording *const sides[DIFF_SIDES]);
