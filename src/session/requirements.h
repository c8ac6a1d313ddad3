/* What nodeprof needs of the host. Each is tested for, never inferred from a version. */
#pragma once

#include "base/error.h"

struct requirement {
	const char *name;
	/* On failure, `error` has the cause and the remedy. */
	int (*check)(struct error *error);
};

/* In the order in which to check them; a NULL name ends them. */
extern const struct requirement requirements[];

/* The first that fails. */
int requirements_check(struct error *error);
