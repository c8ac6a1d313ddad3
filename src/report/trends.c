#include "report/trends.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"

/* What a reading of METRIC_LOOP_UTILIZATION looks back over. */
#define UTILIZATION_WINDOW (10 * SECOND)

static void add_point(struct trend *trend, const struct point *point)
{
	if (!trend->first_time || point->key.time < trend->first_time) {
		trend->first_time = point->key.time;
		trend->first = point->value;
	}
	trend->last_time = MAX(trend->last_time, point->key.time);
	trend->lowest = MIN(trend->lowest, point->value);
	trend->peak = MAX(trend->peak, point->peak);
}

/*
 * Each reading covers the window before it, so their plain mean would count the first seconds many
 * times and the last once. This takes one reading for each window, back from the last.
 */
static void add_to_mean(struct trend *trend, const struct point *point, uint64_t step)
{
	uint64_t stride = MAX(UTILIZATION_WINDOW / step, 1) * step;
	double seconds = to_seconds(MIN(point->key.time - trend->first_time + step, stride));

	if ((trend->last_time - point->key.time) % stride)
		return;
	trend->covered += seconds;
	trend->mean += (point->value - trend->mean) * seconds / trend->covered;
}

int trends_compute(struct trends *trends, const struct metrics *metrics)
{
	const struct timeline *timeline = &metrics->timeline;

	*trends =
		(struct trends){ metrics, calloc(metrics->series.count + 1, sizeof(struct trend)) };
	if (!trends->all)
		return -ENOMEM;
	for (uint32_t i = 0; i < metrics->series.count; i++) {
		double value = ((const struct series *)table_at(&metrics->series, i))->value;

		trends->all[i] = (struct trend){ 0, 0, value, value, value, value, value };
	}
	table_for_each(const struct point, point, &timeline->points)
		if (point->is_reading)
			add_point(&trends->all[point->key.series], point);
	table_for_each(const struct point, point, &timeline->points) {
		const struct series *series = table_at(&metrics->series, point->key.series);

		if (series->key.metric == METRIC_LOOP_UTILIZATION)
			add_to_mean(&trends->all[point->key.series], point, timeline->step);
	}
	return 0;
}

void trends_free(struct trends *trends)
{
	free(trends->all);
	trends->all = NULL;
}
