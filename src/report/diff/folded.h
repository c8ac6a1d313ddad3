/* A diff as folded stacks: two weights a line, as flamegraph.pl takes them. */
#pragma once

#include <stdio.h>

#include "report/diff/diff.h"

/* The first weight is scaled to match the second. 0 or -ENOMEM. */
int folded_write_diff(FILE *out, const struct diff *diff);
