/* What a recording says of stalls, routes, calls and memory, as figures that another can be set
 * against. */
#pragma once

#include "report/diff/measure.h"

/* Not where it was read from a file of stacks alone. */
bool has_figures(const struct recording *recording);
/* Fills `measures->table`, but for the verdicts. Returns 0 or -ENOMEM. */
int figures_read(struct measures *measures, const struct recording *const sides[DIFF_SIDES]);
