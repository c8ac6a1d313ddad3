#include "service/drops.h"

#include <stdatomic.h>

static const char *const reasons[SERVICE_DROP_COUNT] = {
	[DROP_HISTORY_SEGMENT] = "history_segment",
	[DROP_JOURNAL_LINE] = "journal_line",
	[DROP_SLOW_CLIENT] = "slow_client",
	[DROP_OUT_OF_MEMORY] = "out_of_memory",
};
static atomic_uint counts[SERVICE_DROP_COUNT];

void drops_count(enum service_drop reason)
{
	counts[reason]++;
}

void drops_move_into(struct metrics *metrics)
{
	for (size_t i = 0; i < SERVICE_DROP_COUNT; i++) {
		unsigned count = atomic_exchange(&counts[i], 0);

		if (count &&
		    metrics_add(metrics, SERIES(METRIC_DROPPED, OWN_SERVICE, reasons[i]), count))
			counts[i] += count;
	}
}
