/* A diff for people. Errors of `out` stick. */
#pragma once

#include <stdio.h>

#include "report/diff/diff.h"
#include "report/words.h"

/* The table, with colour only where `out` is a terminal and NO_COLOR is unset. */
void diff_write_table(FILE *out, const struct diff *diff);
/* One offline page: the table and the flame graph. Returns 0 or -ENOMEM. */
int diff_write_html(FILE *out, const struct diff *diff);

/* "median /srv/app/stats.js:7". */
struct words diff_function_words(const struct diff *diff, const struct function_change *change);
