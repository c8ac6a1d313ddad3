/* Inlined frames and lines for Maglev's code in V8 versions that give it no position table. */
#pragma once

#include "v8/deopt_points.h"

/* Gives the code positions. On failure it has none. */
void v8_maglev_find_positions(struct v8_deopt_points *points);
