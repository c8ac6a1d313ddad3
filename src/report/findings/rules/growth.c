#include "report/findings/rules/growth.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"

#define LEAST_GROWTH 16e6
#define LEAST_SHARE 0.1
#define SHORTEST_GROWTH (8 * SECOND)
#define LEAST_READINGS 3
/* More of it than this between two collections is something that was loaded once. */
#define LARGEST_STEP 0.8
/* A collection as recent as this needs no other sign that the growth goes on. */
#define RECENT (3 * SECOND)
#define SHORTEST_TAIL (4 * SECOND)

/*
 * The first size is at least what was alive then, so it can only understate the growth. Each
 * reading is lowered to the least that follows it, since what was freed later was no leak.
 */
static size_t find_floor(const struct growth_evidence *evidence, struct reading *floor)
{
	const struct reading *alive = evidence->alive.readings;
	size_t count = 0;

	floor[count++] = evidence->size.readings[0];
	for (size_t i = 0; i < evidence->alive.count; i++)
		if (alive[i].time > floor->time && (!i || alive[i].bytes != alive[i - 1].bytes))
			floor[count++] = alive[i];
	for (size_t i = count - 1; i-- > 0;)
		floor[i].bytes = MIN(floor[i].bytes, floor[i + 1].bytes);
	return count;
}

static double floor_at(const struct reading *floor, uint64_t time)
{
	while (floor[1].time < time)
		floor++;
	return floor->bytes + (floor[1].bytes - floor->bytes) * (double)(time - floor->time) /
				      (double)(floor[1].time - floor->time);
}

/* Each third of the time must have its part of the growth, and above all the last. */
static bool is_steady(const struct reading *floor, size_t count)
{
	const struct reading *last = &floor[count - 1];
	uint64_t third = (last->time - floor->time) / 3;
	double growth = last->bytes - floor->bytes, early, late;

	if (last->time - floor->time < SHORTEST_GROWTH ||
	    growth < MAX(LEAST_GROWTH, LEAST_SHARE * floor->bytes))
		return false;
	for (const struct reading *each = floor; each < last; each++)
		if (each[1].bytes - each->bytes > LARGEST_STEP * growth)
			return false;
	early = floor_at(floor, floor->time + third);
	late = floor_at(floor, last->time - third);
	return early - floor->bytes >= growth / 12 && late - early >= growth / 12 &&
	       last->bytes - late >= growth / 6;
}

/* Whether it stays `bytes` above its value at `from`, all through the later half up to `to`. */
static bool rises(struct curve curve, uint64_t from, uint64_t to, double bytes)
{
	uint64_t middle = from + (to - from) / 2;
	double base = 0, lowest = 0;

	if (!curve.count || curve.readings->time > from)
		return false;
	for (const struct reading *each = curve.readings; each < curve.readings + curve.count;
	     each++) {
		base = each->time <= from ? each->bytes : base;
		lowest = each->time <= middle ? each->bytes : MIN(lowest, each->bytes);
	}
	return lowest - base >= bytes;
}

/* A cache that has filled may make no garbage, and so has no further collection to show that. */
static bool goes_on(const struct growth_evidence *evidence, const struct growth *growth)
{
	uint64_t end = MAX(evidence->end, growth->last.time);
	uint64_t tail = MAX((end - growth->first.time) / 5, SHORTEST_TAIL);
	uint64_t from = MAX(growth->last.time, end - tail);
	double expected = growth->rate * to_seconds(end - from) / 2;

	return end - from <= MAX(RECENT, tail / 2) ||
	       rises(evidence->size, from, end, expected / 4) ||
	       rises(evidence->steadier_size, from, end, expected / 4);
}

/* Work that is done in batches grows too, but only to where it has been before. */
static bool is_new_height(struct curve alive, const struct reading *first,
			  const struct reading *last)
{
	for (size_t i = 0; i < alive.count && alive.readings[i].time < first->time; i++)
		if (alive.readings[i].bytes > (first->bytes + last->bytes) / 2)
			return false;
	return true;
}

/* A leak may have begun late, so the later half is tried next, and so on. That takes more proof. */
static bool find_steady_part(struct curve alive, const struct reading *floor, size_t count,
			     struct growth *growth)
{
	const struct reading *last = &floor[count - 1];

	for (size_t least = LEAST_READINGS; count >= least; least = LEAST_READINGS + 1) {
		uint64_t middle = floor->time + (last->time - floor->time) / 2;

		if (is_steady(floor, count) && is_new_height(alive, floor, last)) {
			*growth = (struct growth){ *floor, *last, count - 1,
						   (last->bytes - floor->bytes) /
							   to_seconds(last->time - floor->time) };
			return true;
		}
		do {
			floor++;
			count--;
		} while (count > least && floor[1].time <= middle);
	}
	return false;
}

int growth_find(const struct growth_evidence *evidence, struct growth *growth)
{
	struct reading *floor;
	bool grows;

	if (!evidence->size.count || !evidence->alive.count)
		return 0;
	floor = calloc(evidence->alive.count + 1, sizeof(*floor));
	if (!floor)
		return -ENOMEM;
	grows = find_steady_part(evidence->alive, floor, find_floor(evidence, floor), growth) &&
		goes_on(evidence, growth);
	free(floor);
	return grows;
}
