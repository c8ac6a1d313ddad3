#include "model/timeline.h"

#include <errno.h>

#include "base/macros.h"

void timeline_init(struct timeline *timeline)
{
	*timeline = (struct timeline){ .points = TABLE_OF(struct point, key) };
}

void timeline_free(struct timeline *timeline)
{
	table_free(&timeline->points);
}

static int add_to_step(struct timeline *timeline, const struct point *change)
{
	struct point stepped = *change, *point;

	stepped.key.time -= stepped.key.time % timeline->step;
	point = table_get(&timeline->points, &stepped.key);
	if (!point)
		return -ENOMEM;
	point->is_reading = change->is_reading;
	point->value = change->value + (change->is_reading ? 0 : point->value);
	point->count += change->count;
	point->max_ns = MAX(point->max_ns, change->max_ns);
	return 0;
}

static int double_step(struct timeline *timeline)
{
	struct timeline coarser;

	timeline_init(&coarser);
	coarser.step = timeline->step * 2;
	table_for_each(const struct point, point, &timeline->points) {
		if (add_to_step(&coarser, point)) {
			timeline_free(&coarser);
			return -ENOMEM;
		}
	}
	/* With so many series that coarser steps do not help, there is no timeline. */
	if (coarser.points.count >= MAX_TIMELINE_POINTS) {
		timeline_free(&coarser);
		coarser.step = 0;
	}
	timeline_free(timeline);
	*timeline = coarser;
	return 0;
}

int timeline_add(struct timeline *timeline, const struct point *change)
{
	if (timeline->points.count >= MAX_TIMELINE_POINTS && double_step(timeline))
		return -ENOMEM;
	return timeline->step ? add_to_step(timeline, change) : 0;
}
