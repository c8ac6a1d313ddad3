/* Which function is which, after a deployment has moved files and lines. */
#pragma once

#include "model/stacks.h"

enum diff_side {
	DIFF_BEFORE,
	DIFF_AFTER,
	DIFF_SIDES,
};

#define NO_MATCH UINT32_MAX

/* By function id in `before`, its id in `after` or NO_MATCH. NULL when memory ran out. Free it. */
uint32_t *diff_match_functions(const struct stacks *before, const struct stacks *after);
