#pragma once

#include "family/family.h"

/* Changes the time between CPU samples. */
int cpu_set_period(struct session *session, uint64_t period_ns);
