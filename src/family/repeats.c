#include "family/repeats.h"

#include "base/text.h"

/* Each has a pid, and then a thread or no other label. */
static bool is_drawn(enum metric_id metric)
{
	return metric == METRIC_LOOP_UTILIZATION || metric == METRIC_LAG ||
	       metric == METRIC_HEAP_USED || metric == METRIC_PROCESS_RESIDENT_MEMORY ||
	       metric == METRIC_PROCESS_CPU;
}

void repeats_clear(struct repeats *repeats)
{
	repeats->readings.count = 0;
	repeats->is_incomplete = false;
}

void repeats_free(struct repeats *repeats)
{
	vec_free(&repeats->readings);
}

void repeats_note(struct repeats *repeats, const struct series_name *name, double value)
{
	struct repeated_reading reading = { name->metric, .value = value };

	if (!is_drawn(name->metric))
		return;
	text_copy(reading.thread, sizeof(reading.thread), name->labels[1] ?: "");
	repeats->is_incomplete |= !vec_push(&repeats->readings, reading);
}

int repeats_publish(const struct repeats *repeats, struct metrics *metrics, const char *service,
		    const char *pid)
{
	int err = 0;

	vec_for_each(reading, &repeats->readings)
		err = metrics_set(metrics, SERIES(reading->metric, service, pid, reading->thread),
				  reading->value)
			      ?: err;
	return err;
}
