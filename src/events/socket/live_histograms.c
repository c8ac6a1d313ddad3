#include "events/socket/live_histograms.h"

#define IDLE_FLUSHES_TO_RETIRE 30

#define TAKE(counter) __atomic_exchange_n(&(counter), 0, __ATOMIC_RELAXED)

/* BPF writes the maximum last, so a duration that this misses leaves the histogram not empty. */
void live_histogram_take(struct live_histogram *histogram, struct tally_key key, bucket_list *taken)
{
	struct tally tally = { 0 };

	if (!__atomic_load_n(&histogram->max_ns, __ATOMIC_RELAXED) ||
	    !vec_reserve(taken, taken->count + HISTOGRAM_BUCKETS))
		return;
	/* There is one sum and one maximum, and they go with the highest bucket. */
	tally.max = TAKE(histogram->max_ns) - 1;
	tally.sum = TAKE(histogram->sum_ns);
	for (key.bucket = HISTOGRAM_BUCKETS; key.bucket-- > 0;) {
		if (!histogram->counts[key.bucket])
			continue;
		tally.count = TAKE(histogram->counts[key.bucket]);
		taken->items[taken->count++] = (struct taken_bucket){ key, tally };
		tally = (struct tally){ 0 };
	}
	__atomic_fetch_add(&histogram->sum_ns, tally.sum, __ATOMIC_RELAXED);
}

void direct_series_free(struct direct_series *series)
{
	series->route = series->pid = series->idle_flushes = 0;
	series->queued_ns = 0;
	series->durations = (struct live_histogram){ 0 };
	__atomic_store_n(&series->claim, 0, __ATOMIC_RELEASE);
}

/* A program may be about to write to it as it is retired, so it is freed only a flush later. */
void direct_series_take(struct direct_series *series, bucket_list *taken)
{
	struct tally_key key = { series->pid, FAMILY_SOCKET, TALLY_SERVED,
				 .labels = { series->route, 0, series->outcome.bits } };
	size_t before = taken->count;

	live_histogram_take(&series->durations, key, taken);
	key.type = TALLY_ROUTE_QUEUED;
	if (series->queued_ns && vec_reserve(taken, taken->count + 1))
		taken->items[taken->count++] =
			(struct taken_bucket){ key, { .sum = TAKE(series->queued_ns) } };
	if (taken->count > before)
		series->idle_flushes = 0;
	else if (series->claim == SERIES_RETIRED)
		direct_series_free(series);
	else if (++series->idle_flushes == IDLE_FLUSHES_TO_RETIRE)
		series->claim = SERIES_RETIRED;
}
