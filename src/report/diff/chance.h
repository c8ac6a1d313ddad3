/* Whether two runs of the same code could have given counts that differ as much. */
#pragma once

#include <stdbool.h>

/* `count` of something in `size`: failures in requests, or stalls in seconds. */
struct frequency {
	double count, size;
};

/* Each `count` is a part of its `size`. */
bool shares_differ(struct frequency a, struct frequency b);
/* Each `count` came about, independently, over its `size`, and may be more than that. */
bool rates_differ(struct frequency a, struct frequency b);
