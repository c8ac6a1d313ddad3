/* The report on the terminal. */
#pragma once

#include <stdio.h>

#include "model/recording.h"

/* With colour only where `out` is a terminal and NO_COLOR is unset. Returns 0 or -ENOMEM. */
int report_write(FILE *out, const struct recording *recording);
