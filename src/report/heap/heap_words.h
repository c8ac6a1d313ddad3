/* The wording that the terminal and JSON share. */
#pragma once

#include "model/census.h"

/* Returned by value. Unlike struct words it is not escaped, and has room for any path. */
struct step_text {
	char text[5 * 1024];
};

/* "Map", "Session.cart", "cache, a variable in /srv/cache.js". */
struct step_text step_text(const struct census *census, const struct census_step *step);

/* Why its counts are not those of the live objects, as a sentence; NULL where they are. */
const char *census_caveat(const struct census *census);
