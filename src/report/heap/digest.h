/* What `record` and the service keep of a census. */
#pragma once

#include "model/census.h"
#include "model/census_digest.h"

/* Returns 0 or -ENOMEM. */
int census_digest_make(const struct census *census, struct census_digest *digest);
