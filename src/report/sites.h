/*
 * The lines that stand out in the profiles of errors and of awaits. Each stack of those ends in a
 * marker, which is the error's class or what was waited for. A request's running is no site.
 */
#pragma once

#include "report/words.h"

struct site {
	const char *marker;
	uint32_t stack; /* the heaviest there, without its marker */
	uint64_t weight;
	double share; /* for a finding to fill in */
};

typedef VEC(struct site) site_list;

struct site_query {
	const char *event;
	const char *service; /* NULL for any */
	const char *route;   /* as samples have it; "" for those without one, and NULL for any */
	bool joins_markers;  /* so that a line is one site, with its heaviest marker */
};

/* By the application's innermost line, heaviest first. Returns 0 or -ENOMEM. Free them anyway. */
int summarize_sites(const struct recording *recording, const struct site_query *query,
		    site_list *sites);

/* "TypeError at price /srv/app/cart.js:14". */
struct words error_site_words(const struct stacks *stacks, const struct site *site);
/* "at query /srv/db.js:18, called from load /srv/orders.js:31, for a reply on a socket". */
struct words wait_site_words(const struct stacks *stacks, const struct site *site);
