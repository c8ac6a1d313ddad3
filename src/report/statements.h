/* Who makes which calls to a database, from the `db` profile. */
#pragma once

#include "report/words.h"

/* One statement, as one line of the application awaits it for one route. */
struct statement_use {
	const char *service, *route; /* "GET /users/:id"; "" where no request awaits it */
	const char *statement;
	uint32_t stack; /* the heaviest at that line, without markers; empty where none is known */
	/* In microseconds, of the calls that were sampled. The last two are parts of the first. */
	uint64_t weight, failed_weight, repeated_weight;
};

typedef VEC(struct statement_use) statement_uses;

/* Heaviest first. Returns 0 or -ENOMEM. Free them anyway. */
int summarize_statement_uses(const struct recording *recording, statement_uses *uses);

/* Whether two stacks end at the same line of the application. */
bool is_same_line(const struct stacks *stacks, uint32_t a, uint32_t b);

struct call_rate {
	double sampled, repeats; /* calls */
	/* Of a request that makes any. A window that cuts requests short makes it too low. */
	double seen;
	/* The route's share of the sampled calls, of all calls, over all of its requests. */
	double mean;
};

struct call_rate calls_per_request(const struct metrics *metrics, const char *service,
				   const char *method, const char *route, const char *statement);
