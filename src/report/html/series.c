/* The series that the page shows, and their points in time. */
#include <math.h>

#include "report/html/parts.h"
#include "report/summary.h"
#include "report/trends.h"

/* What the page needs of a metric. */
enum showing {
	NOT_SHOWN,
	SHOWN_AS_ONE_VALUE,
	SHOWN_OVER_TIME,
};

static enum showing showing_of(enum metric_id metric)
{
	switch (metric) {
	case METRIC_GC_TIME:
	case METRIC_LOOP_UTILIZATION:
	case METRIC_LAG:
	case METRIC_PROCESS_CPU:
	case METRIC_TARGET_CPU:
	case METRIC_PROCESS_RESIDENT_MEMORY:
	case METRIC_HEAP_USED:
	case METRIC_HEAP_LIVE:
	case METRIC_EXTERNAL_MEMORY:
	case METRIC_HTTP_ANSWERED:
	case METRIC_CLIENT_FAILURES:
		return SHOWN_OVER_TIME;
	case METRIC_HEAP_OLD_LIMIT:
	case METRIC_MEMORY_LIMIT:
	case METRIC_SPACE_USED:
	case METRIC_ACTIVE_HANDLES:
	case METRIC_HTTP_UNANSWERED:
	case METRIC_AWAIT_WATCHED:
	case METRIC_DB_ROUTE_CALLS:
	case METRIC_ERRORS:
		return SHOWN_AS_ONE_VALUE;
	case METRIC_DB_DURATION: /* the statements have the same calls */
		return NOT_SHOWN;
	default:
		return metric_catalog[metric].type == METRIC_HISTOGRAM ? SHOWN_OVER_TIME
								       : NOT_SHOWN;
	}
}

static void write_histogram(struct json_writer *json, const struct histogram *histogram)
{
	json_write_double(json, "sum", to_ms(histogram->sum_ns));
	json_write_double(json, "max", to_ms(histogram->max_ns));
	json_begin_array(json, "buckets");
	for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		if (!histogram->buckets[bucket])
			continue;
		json_begin_array(json, NULL);
		json_write_uint(json, NULL, bucket);
		json_write_uint(json, NULL, histogram->buckets[bucket]);
		json_end_array(json);
	}
	json_end_array(json);
}

static void write_one(struct json_writer *json, const struct metrics *metrics,
		      const struct trends *trends, const struct series *series)
{
	struct series_name name = metrics_name(metrics, series);
	const struct metric *metric = &metric_catalog[name.metric];

	json_begin_object(json, NULL);
	json_write_string(json, "name", metric->name);
	json_begin_object(json, "labels");
	json_write_string(json, "service", name.service);
	for (size_t i = 0; metric->labels[i]; i++)
		json_write_string(json, metric->labels[i], name.labels[i]);
	json_end_object(json);
	json_write_flag_if_set(json, "hasFailed", series_is_failure(&name));
	if (series->histogram)
		write_histogram(json, series->histogram);
	else if (name.metric == METRIC_LOOP_UTILIZATION)
		json_write_double(json, "value", trend_of(trends, series)->mean);
	else
		json_write_double(json, "value", series->value);
	json_end_object(json);
}

static const struct series *series_of(const struct metrics *metrics, const struct point *point)
{
	return table_at(&metrics->series, point->key.series);
}

/* A bucket's sum is in milliseconds. More digits than these would only make the data larger. */
static double value_of(const struct metrics *metrics, const struct point *point)
{
	const struct series *series = series_of(metrics, point);
	double value = series->histogram ? point->value / MILLISECOND : point->value;

	/* The page takes the differences of these, for which a step's mean would not do. */
	if (series->key.metric == METRIC_PROCESS_CPU || series->key.metric == METRIC_HEAP_LIVE)
		value = point->last;
	return value > 1e6 ? round(value) : round(value * 1e4) / 1e4;
}

/* `numbers` holds each series' place among those written. */
static int write_points(struct json_writer *json, const struct recording *recording,
			const uint32_t *numbers, size_t limit)
{
	const struct metrics *metrics = &recording->metrics;
	uint64_t step = metrics->timeline.step, origin = origin_of(recording);
	VEC(const struct point *) kept = { 0 };
	size_t bucket_points = 0;

	table_for_each(const struct point, point, &metrics->timeline.points)
		bucket_points += series_of(metrics, point)->histogram != NULL;
	table_for_each(const struct point, point, &metrics->timeline.points) {
		if (showing_of(series_of(metrics, point)->key.metric) != SHOWN_OVER_TIME ||
		    (series_of(metrics, point)->histogram && bucket_points > limit))
			continue;
		if (!vec_push(&kept, point)) {
			vec_free(&kept);
			return -ENOMEM;
		}
	}

	json_write_double(json, "step", to_ms(step));
	json_write_double(json, "firstStep", step ? offset_ms(origin, origin / step * step) : 0);
	json_write_bool(json, "hasBucketPoints", step && bucket_points <= limit);
	json_begin_object(json, "points");
	COLUMN(json, "step", json_write_int, kept.count,
	       step_number(recording, kept.items[i]->key.time));
	COLUMN(json, "series", json_write_uint, kept.count, numbers[kept.items[i]->key.series]);
	COLUMN(json, "bucket", json_write_uint, kept.count, kept.items[i]->key.bucket);
	COLUMN(json, "value", json_write_double, kept.count, value_of(metrics, kept.items[i]));
	COLUMN(json, "count", json_write_uint, kept.count, kept.items[i]->count);
	COLUMN(json, "max", json_write_double, kept.count, to_short_ms(kept.items[i]->max_ns));
	json_end_object(json);
	vec_free(&kept);
	return 0;
}

int html_write_series(struct json_writer *json, const struct recording *recording, size_t limit)
{
	const struct metrics *metrics = &recording->metrics;
	uint32_t *numbers = calloc(metrics->series.count + 1, sizeof(*numbers)), written = 0;
	struct trends trends;
	int err;

	if (!numbers || trends_compute(&trends, metrics)) {
		free(numbers);
		return -ENOMEM;
	}
	COLUMN(json, "bounds", json_write_double, HISTOGRAM_BUCKETS, to_ms(histogram_bounds()[i]));
	json_begin_array(json, "series");
	table_for_each(const struct series, series, &metrics->series) {
		if (showing_of(series->key.metric) == NOT_SHOWN)
			continue;
		write_one(json, metrics, &trends, series);
		numbers[table_index(&metrics->series, series)] = written++;
	}
	json_end_array(json);
	trends_free(&trends);
	err = write_points(json, recording, numbers, limit);
	free(numbers);
	return err;
}
