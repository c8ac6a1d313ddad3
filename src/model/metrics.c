#include "model/metrics.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void metrics_init(struct metrics *metrics)
{
	*metrics = (struct metrics){ .series = TABLE_OF(struct series, key) };
	strings_init(&metrics->strings);
	timeline_init(&metrics->timeline);
}

void metrics_free(struct metrics *metrics)
{
	table_for_each(struct series, series, &metrics->series)
		free(series->histogram);
	table_free(&metrics->series);
	strings_free(&metrics->strings);
	timeline_free(&metrics->timeline);
}

struct series_name metrics_name(const struct metrics *metrics, const struct series *series)
{
	struct series_name name = {
		.metric = series->key.metric,
		.service = strings_text(&metrics->strings, series->key.service),
	};

	for (size_t i = 0; metric_catalog[name.metric].labels[i]; i++)
		name.labels[i] = strings_text(&metrics->strings, series->key.labels[i]);
	return name;
}

static uint32_t label_id(struct strings *strings, const char *text, bool may_add)
{
	return may_add ? strings_intern(strings, text) : strings_find(strings, text);
}

static bool make_key(struct strings *strings, const struct series_name *name, bool may_add,
		     struct series_key *key)
{
	key->metric = name->metric;
	key->service = label_id(strings, name->service, may_add);
	for (size_t i = 0; i < METRIC_MAX_LABELS; i++) {
		key->labels[i] = label_id(strings, name->labels[i], may_add);
		if (key->labels[i] == STRING_FAILED)
			return false;
	}
	return key->service != STRING_FAILED;
}

static struct series *create(struct metrics *metrics, const struct series_name *name)
{
	struct series *series = NULL;
	struct series_key key;

	if (make_key(&metrics->strings, name, true, &key))
		series = table_get(&metrics->series, &key);
	if (!series || series->histogram || metric_catalog[name->metric].type != METRIC_HISTOGRAM)
		return series;

	series->histogram = calloc(1, sizeof(*series->histogram));
	if (series->histogram)
		return series;
	table_remove(&metrics->series, series);
	return NULL;
}

/* Readings are bounded by the live processes, and drop reasons by the source. */
static bool is_capped(enum metric_id metric)
{
	return !metric_catalog[metric].is_reading && metric_catalog[metric].labels[0] &&
	       metric != METRIC_DROPPED;
}

static struct series *series_for(struct metrics *metrics, const struct series_name *name)
{
	struct series_name overflow = *name;
	struct series *series = NULL;
	struct series_key key;

	if (make_key(&metrics->strings, name, false, &key))
		series = table_find(&metrics->series, &key);
	if (series)
		return series;
	if (metrics->series.count < MAX_SERIES || !is_capped(name->metric))
		return create(metrics, name);

	metrics_add(metrics, SERIES(METRIC_DROPPED, name->service, "series_limit"), 1);
	for (size_t i = 0; metric_catalog[name->metric].labels[i]; i++)
		overflow.labels[i] = OVERFLOW_LABEL;
	return create(metrics, &overflow);
}

static int log_change(struct metrics *metrics, const struct series *series, struct point change)
{
	change.key.time = metrics->now;
	change.key.series = table_index(&metrics->series, series);
	change.is_reading = metric_catalog[series->key.metric].is_reading;
	return timeline_add(&metrics->timeline, &change);
}

int metrics_add(struct metrics *metrics, const struct series_name *name, double amount)
{
	struct series *series = series_for(metrics, name);

	if (!series)
		return -ENOMEM;
	series->value += amount;
	return amount ? log_change(metrics, series, (struct point){ .value = amount }) : 0;
}

int metrics_set(struct metrics *metrics, const struct series_name *name, double value)
{
	struct series *series = series_for(metrics, name);

	if (!series)
		return -ENOMEM;
	series->value = value;
	return log_change(metrics, series, (struct point){ .value = value });
}

int metrics_observe(struct metrics *metrics, const struct series_name *name,
		    const struct observations *observations)
{
	struct series *series = series_for(metrics, name);

	if (!series)
		return -ENOMEM;
	if (!observations->count)
		return 0;
	histogram_add(series->histogram, observations);
	return log_change(metrics, series,
			  (struct point){ .key.bucket = observations->bucket,
					  .count = observations->count,
					  .value = observations->sum_ns,
					  .max_ns = observations->max_ns });
}

static struct series *merge_series(struct metrics *into, const struct series_name *name,
				   const struct series *from)
{
	struct series *series = series_for(into, name);

	if (series && from->histogram)
		histogram_merge(series->histogram, from->histogram);
	else if (series)
		series->value =
			from->value + (metric_catalog[name->metric].is_reading ? 0 : series->value);
	return series;
}

static int merge_kept(struct metrics *into, const struct metrics *from,
		      bool (*keep)(const struct series_name *name, void *context), void *context)
{
	uint32_t *new_ids =
		calloc(from->series.count + 1, sizeof(*new_ids)); /* plus one; 0 is not kept */
	int err = new_ids ? 0 : -ENOMEM;

	for (uint32_t id = 0; id < from->series.count && !err; id++) {
		const struct series *series = table_at(&from->series, id);
		struct series_name name = metrics_name(from, series);

		if (keep && !keep(&name, context))
			continue;
		series = merge_series(into, &name, series);
		if (series)
			new_ids[id] = table_index(&into->series, series) + 1;
		else
			err = -ENOMEM;
	}
	for (uint32_t i = 0; i < from->timeline.points.count && !err; i++) {
		struct point point = *(struct point *)table_at(&from->timeline.points, i);

		if (!new_ids[point.key.series])
			continue;
		point.key.series = new_ids[point.key.series] - 1;
		err = timeline_add(&into->timeline, &point);
	}
	free(new_ids);
	return err;
}

int metrics_merge(struct metrics *into, const struct metrics *from)
{
	return merge_kept(into, from, NULL, NULL);
}

int metrics_retain(struct metrics *metrics,
		   bool (*keep)(const struct series_name *name, void *context), void *context)
{
	struct metrics kept;
	int err;

	metrics_init(&kept);
	kept.timeline.step = metrics->timeline.step;
	kept.now = metrics->now;
	err = merge_kept(&kept, metrics, keep, context);
	metrics_free(err ? &kept : metrics);
	if (!err)
		*metrics = kept;
	return err;
}

static bool matches(const struct metrics *metrics, const struct series *series,
		    const struct series_name *filter)
{
	if (series->key.metric != filter->metric)
		return false;
	for (size_t i = 0; i < METRIC_MAX_LABELS; i++)
		if (filter->labels[i] &&
		    strcmp(filter->labels[i],
			   strings_text(&metrics->strings, series->key.labels[i])) != 0)
			return false;
	return !filter->service ||
	       strcmp(filter->service, strings_text(&metrics->strings, series->key.service)) == 0;
}

bool metrics_has(const struct metrics *metrics, const struct series_name *filter)
{
	table_for_each(const struct series, series, &metrics->series)
		if (matches(metrics, series, filter))
			return true;
	return false;
}

double metrics_sum(const struct metrics *metrics, const struct series_name *filter)
{
	double sum = 0;

	table_for_each(const struct series, series, &metrics->series)
		if (matches(metrics, series, filter))
			sum += series->value;
	return sum;
}

void metrics_sum_histograms(const struct metrics *metrics, const struct series_name *filter,
			    struct histogram *sum)
{
	*sum = (struct histogram){ 0 };
	table_for_each(const struct series, series, &metrics->series)
		if (series->histogram && matches(metrics, series, filter))
			histogram_merge(sum, series->histogram);
}
