/* What the service itself could not keep, for nodeprof_dropped_total. Any thread may count. */
#pragma once

#include "model/metrics.h"

enum service_drop {
	DROP_HISTORY_SEGMENT,
	DROP_JOURNAL_LINE,
	DROP_SLOW_CLIENT,
	DROP_OUT_OF_MEMORY,
	SERVICE_DROP_COUNT,
};

void drops_count(enum service_drop reason);
/* Adds what was counted since the last call. */
void drops_move_into(struct metrics *metrics);
