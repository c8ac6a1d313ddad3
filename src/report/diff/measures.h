/* Which of two recordings' figures changed beyond chance. */
#pragma once

#include "report/diff/figures.h"

/* Returns 0 or -ENOMEM. Free them either way. */
int measures_compare(struct measures *measures, const struct recording *before,
		     const struct recording *after);
void measures_free(struct measures *measures);

/* It was measured on both sides, and neither changed nor seems to have. */
bool measure_is_quiet(const struct measure *measure);
/* As a fraction of what it was; infinite where that was 0. */
double measure_growth(const struct measure *measure);
/* The one that grew most beyond noise, if by more than `threshold`; else NULL. */
const struct measure *measures_worst(const struct measures *measures, double threshold);
