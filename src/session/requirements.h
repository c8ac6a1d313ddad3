/* What nodeprof needs of the host. Each is tested for: no version alone rules a host out. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct requirement {
	const char *name;
	/* On failure, `error` has the cause and the remedy. */
	int (*check)(struct error *error);
	/* Without them it would fail too, and name the wrong cause. */
	bool needs_those_before;
};

/* In the order in which to check them; a NULL name ends them. */
extern const struct requirement requirements[];

/* The first that fails. */
int requirements_check(struct error *error);
