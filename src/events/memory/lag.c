#include "events/memory/lag.h"

#include <math.h>

#include "base/macros.h"

struct stretches {
	double length, count;
};

void lag_init(struct lag *lag, uint64_t now)
{
	*lag = (struct lag){ .earlier_start = now, .current_start = now, .recent_start = now };
}

void lag_add(struct lag *lag, const struct observations *stretches)
{
	double sum = to_seconds(stretches->sum_ns);

	if (!stretches->count)
		return;
	histogram_add(&lag->current, stretches);
	lag->recent_squares += sum * sum / (double)stretches->count;
}

double lag_advance(struct lag *lag, uint64_t now, double blocked)
{
	double elapsed = to_seconds(now - lag->recent_start), squares = lag->recent_squares;

	if (now - lag->recent_start >= SECOND / 2) {
		/* A stretch is told of when it ends, and may have begun long before. */
		lag->recent_mean = squares / 2 / MAX(elapsed, sqrt(squares));
		lag->recent_squares = 0;
		lag->recent_start = now;
	}
	if (now - lag->current_start >= LAG_PERIOD) {
		lag->forgot_at = lag->earlier.count ? now : lag->forgot_at;
		lag->earlier = lag->current;
		lag->earlier_start = lag->current_start;
		lag->current = (struct histogram){};
		lag->current_start = now;
	}
	return MAX(blocked, lag->recent_mean);
}

/* The lag that timers exceed for `seconds` in all. `lengths` falls, and ends with a length of 0. */
static double exceeded_for(const struct stretches *lengths, double seconds)
{
	double count = 0, sum = 0;

	for (; lengths->length; lengths++) {
		count += lengths->count;
		sum += lengths->count * lengths->length;
		if (sum - count * lengths[1].length >= seconds)
			return (sum - seconds) / count;
	}
	return 0;
}

static void list_lengths(const struct lag *lag, double blocked, struct stretches *lengths)
{
	const uint64_t *bounds = histogram_bounds();
	uint64_t longest = MAX(lag->earlier.max_ns, lag->current.max_ns);
	bool is_first = true;

	for (size_t i = HISTOGRAM_BUCKETS; longest && i-- > 0;) {
		uint64_t count = lag->earlier.buckets[i] + lag->current.buckets[i];
		double length;

		if (!count)
			continue;
		length = to_seconds(is_first ? longest
					     : bounds[i] / 2 + (i ? bounds[i - 1] / 2 : 0));
		if (blocked > length) {
			*lengths++ = (struct stretches){ blocked, 1 };
			blocked = 0;
		}
		*lengths++ = (struct stretches){ length, (double)count };
		is_first = false;
	}
	*lengths = (struct stretches){ blocked, 1 };
}

struct lag_statistics lag_statistics_of(const struct lag *lag, uint64_t now, double blocked)
{
	struct stretches lengths[HISTOGRAM_BUCKETS + 3] = {};
	double busy = 0, squares = 0, cubes = 0, elapsed, mean;

	list_lengths(lag, blocked, lengths);
	for (const struct stretches *each = lengths; each->length; each++) {
		busy += each->count * each->length;
		squares += each->count * each->length * each->length;
		cubes += each->count * each->length * each->length * each->length;
	}
	if (!busy)
		return (struct lag_statistics){};
	elapsed = MAX(to_seconds(now - lag->earlier_start), busy);
	mean = squares / 2 / elapsed;
	return (struct lag_statistics){
		.max = lengths->length,
		.mean = mean,
		.stddev = sqrt(MAX(cubes / 3 / elapsed - mean * mean, 0)),
		.p50 = exceeded_for(lengths, 0.5 * elapsed),
		.p90 = exceeded_for(lengths, 0.1 * elapsed),
		.p99 = exceeded_for(lengths, 0.01 * elapsed),
	};
}
