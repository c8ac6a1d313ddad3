#include "events/memory/thresholds.h"

#include "base/clock.h"
#include "base/macros.h"

#define FIRST_STEP (32 * MIB)
#define LEAST_STEP (16 * MIB)
#define FIRST_REST (2 * SECOND)
#define LONGEST_REST (6 * 3600 * SECOND)

void thresholds_note_size(struct thresholds *thresholds, uint64_t size)
{
	if (!thresholds->mark)
		thresholds->mark = thresholds->alive = size;
	thresholds->size = size;
	thresholds->peak = MAX(thresholds->peak, size);
}

void thresholds_note_alive(struct thresholds *thresholds, uint64_t alive)
{
	uint64_t before = thresholds->alive;
	uint64_t growth = thresholds->peak - MIN(thresholds->peak, before);

	/* Little growth says nothing either way. */
	if (growth >= LEAST_STEP)
		thresholds->is_mostly_garbage = alive < before + growth / 2;
	thresholds->alive = thresholds->peak = alive;
	if (!thresholds->has_census)
		thresholds->mark = MIN(thresholds->mark, alive);
}

static uint64_t level(const struct thresholds *thresholds)
{
	return thresholds->is_mostly_garbage ? thresholds->alive : thresholds->size;
}

void thresholds_note_census(struct thresholds *thresholds, uint64_t alive, uint64_t now)
{
	uint64_t reached = level(thresholds), mark = thresholds->mark;

	if (alive)
		thresholds_note_alive(thresholds, alive);
	thresholds->has_census = true;
	thresholds->mark = alive ?: MAX(reached, mark);
	if (alive > mark + LEAST_STEP / 4)
		return;
	thresholds->rest = MIN(MAX(2 * thresholds->rest, FIRST_REST), LONGEST_REST);
	thresholds->rest_until = now + thresholds->rest;
}

/* A third more each time; but also at half of the limit, and at each further tenth of it. */
bool thresholds_are_passed(const struct thresholds *thresholds, uint64_t limit, uint64_t now)
{
	uint64_t mark = thresholds->mark;
	uint64_t step = MAX(mark / 3, thresholds->has_census ? LEAST_STEP : FIRST_STEP);

	/* A small heap has no time to lose: near its limit, collections leave none for a census. */
	if (mark < limit && !thresholds->has_census)
		step = MIN(step, MAX(mark / 3, limit / 8));
	if (mark < limit)
		step = MIN(step, MAX(limit / 2 - MIN(limit / 2, mark), limit / 10));
	return mark && now >= thresholds->rest_until && level(thresholds) >= mark + step;
}
