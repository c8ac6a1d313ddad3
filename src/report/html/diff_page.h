/* A diff as one offline page, in the report's themes. Its style and script are in page/diff/. */
#pragma once

#include <stdio.h>

#include "report/diff/diff.h"

/* Returns 0 or -ENOMEM. Errors of `out` stick. */
int diff_write_html(FILE *out, const struct diff *diff);
