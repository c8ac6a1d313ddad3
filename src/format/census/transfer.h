/* A census on its way from the process that took it. Both ends are one binary; it is never stored.
 */
#pragma once

#include <stdio.h>

#include "model/census.h"

void census_transfer_write(FILE *out, const struct census *census);
/* Into an empty census. -EBADMSG where it is cut short or does not fit together. */
int census_transfer_read(FILE *in, struct census *census);
