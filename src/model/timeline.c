#include "model/timeline.h"

#include <errno.h>
#include <float.h>

#include "base/clock.h"
#include "base/macros.h"

#define LONGEST_STEP (SECOND * 86400 * 1024)

void timeline_init(struct timeline *timeline)
{
	*timeline = (struct timeline){ .bucket_width = 1, .points = TABLE_OF(struct point, key) };
}

void timeline_free(struct timeline *timeline)
{
	table_free(&timeline->points);
	timeline->bucket_points = 0;
}

/* Steps are round times, and each divides the next, so that no point is ever split. */
static uint64_t next_step(uint64_t step)
{
	static const uint32_t seconds[] = { 1,	  5,	10,    30,    60,    300,  600,
					    1800, 3600, 10800, 21600, 43200, 86400 };

	array_for_each(length, seconds)
		if (*length * SECOND > step)
			return *length * SECOND;
	return 2 * step;
}

uint64_t timeline_step_for(uint64_t duration)
{
	uint64_t step = SECOND;

	while (step < LONGEST_STEP && next_step(step) <= duration / ENOUGH_STEPS)
		step = next_step(step);
	return step;
}

static void add_readings(struct point *point, const struct point *change)
{
	struct point more = *change;
	double share;

	if (!more.count) {
		more.count = 1;
		more.last = more.value;
		more.peak = (float)MIN(MAX(more.value, -FLT_MAX), FLT_MAX);
	}
	share = (double)more.count / ((double)point->count + (double)more.count);
	point->value += (more.value - point->value) * share;
	point->peak = point->count ? MAX(point->peak, more.peak) : more.peak;
	point->last = more.last;
	point->count += more.count;
	point->is_reading = true;
}

static int add_to_step(struct timeline *timeline, const struct point *change)
{
	bool is_bucket = !change->is_reading && change->count;
	uint32_t width = timeline->bucket_width, known = timeline->points.count;
	struct point stepped = { change->key }, *point;

	stepped.key.time -= stepped.key.time % timeline->step;
	if (is_bucket)
		stepped.key.bucket = (stepped.key.bucket & -width) + width / 2;
	point = table_get(&timeline->points, &stepped.key);
	if (!point)
		return -ENOMEM;
	timeline->bucket_points += is_bucket && timeline->points.count > known;
	timeline->first = known ? MIN(timeline->first, point->key.time) : point->key.time;
	timeline->last = known ? MAX(timeline->last, point->key.time) : point->key.time;
	if (change->is_reading) {
		add_readings(point, change);
		return 0;
	}
	point->value += change->value;
	point->count += change->count;
	point->max_ns = MAX(point->max_ns, change->max_ns);
	return 0;
}

int timeline_coarsen(struct timeline *timeline, uint64_t step, uint32_t bucket_width)
{
	struct timeline coarser;

	if (!timeline->step)
		return 0;
	timeline_init(&coarser);
	coarser.step = timeline->step;
	while (coarser.step < MIN(step, LONGEST_STEP))
		coarser.step = next_step(coarser.step);
	while (coarser.bucket_width <
	       MIN(MAX(bucket_width, timeline->bucket_width), MAX_BUCKET_WIDTH))
		coarser.bucket_width *= 2;
	if (coarser.step == timeline->step && coarser.bucket_width == timeline->bucket_width)
		return 0;
	table_for_each(const struct point, point, &timeline->points) {
		if (add_to_step(&coarser, point)) {
			timeline_free(&coarser);
			return -ENOMEM;
		}
	}
	timeline_free(timeline);
	*timeline = coarser;
	return 0;
}

static int make_room(struct timeline *timeline)
{
	uint64_t longer = next_step(timeline->step), duration = timeline->last - timeline->first;

	if (duration / longer >= ENOUGH_STEPS)
		return timeline_coarsen(timeline, longer, 1);
	if (timeline->bucket_points >= ROOMY_TIMELINE_POINTS / 2 &&
	    timeline->bucket_width < MAX_BUCKET_WIDTH)
		return timeline_coarsen(timeline, 0, 2 * timeline->bucket_width);
	if (timeline->points.count < MAX_TIMELINE_POINTS)
		return 0;
	if (duration && timeline->step < LONGEST_STEP)
		return timeline_coarsen(timeline, longer, 1);
	/* With so many series that a single step is too much, there is no timeline. */
	timeline_free(timeline);
	timeline->step = 0;
	return 0;
}

int timeline_add(struct timeline *timeline, const struct point *change)
{
	if (timeline->points.count >= ROOMY_TIMELINE_POINTS && make_room(timeline))
		return -ENOMEM;
	return timeline->step ? add_to_step(timeline, change) : 0;
}
