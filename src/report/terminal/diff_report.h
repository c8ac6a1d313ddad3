/* A diff on the terminal. Errors of `out` stick. */
#pragma once

#include <stdio.h>

#include "report/diff/diff.h"

/* With colour only where `out` is a terminal and NO_COLOR is unset. */
void diff_write_table(FILE *out, const struct diff *diff);
