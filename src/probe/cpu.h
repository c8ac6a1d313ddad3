#pragma once

#include "probe/family.h"

/* Changes the time between CPU samples. */
int cpu_set_period(struct probe *probe, uint64_t period_ns);
