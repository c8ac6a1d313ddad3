/* The share of a process's time that a dear hook may take. Past it, the hook goes for a while. */
#pragma once

#include "core.h"

/* A leaky bucket: each nanosecond that the hook costs takes `divisor` to repay. */
struct allowance {
	uint64_t repaid_at; /* monotonic */
	uint64_t burst_ns;  /* what it may cost at once */
	uint32_t divisor;
	uint32_t is_overdrawn; /* and user space has been told */
};
