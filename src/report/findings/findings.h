/* What is wrong in a recording, worst first. docs/findings.md lists the rules. */
#pragma once

#include "report/findings/finding.h"

/* Returns 0 or -ENOMEM. Free `findings` in either case. */
int findings_collect(const struct recording *recording, struct findings *findings);
