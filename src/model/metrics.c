#include "model/metrics.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/vec.h"

/* All strings. */
struct fold {
	struct {
		uint32_t service, from;
	} key;
	uint32_t to;
};

void metrics_init_within(struct metrics *metrics, const struct series_limits *limits)
{
	*metrics = (struct metrics){ .series = TABLE_OF(struct series, key),
				     .route_folds = TABLE_OF(struct fold, key) };
	strings_init(&metrics->strings);
	timeline_init(&metrics->timeline);
	series_budget_init(&metrics->budget, limits);
}

void metrics_init(struct metrics *metrics)
{
	metrics_init_within(metrics, &recording_series_limits);
}

void metrics_free(struct metrics *metrics)
{
	table_for_each(struct series, series, &metrics->series)
		free(series->histogram);
	table_free(&metrics->series);
	strings_free(&metrics->strings);
	timeline_free(&metrics->timeline);
	series_budget_free(&metrics->budget);
	table_free(&metrics->route_folds);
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

static struct series *find(const struct metrics *metrics, const struct series_name *name)
{
	struct series_key key;

	return make_key((struct strings *)&metrics->strings, name, false, &key)
		       ? table_find(&metrics->series, &key)
		       : NULL;
}

const struct series *metrics_find(const struct metrics *metrics, const struct series_name *name)
{
	return find(metrics, name);
}

/* Whatever the limits. */
static struct series *find_or_create(struct metrics *metrics, const struct series_name *name)
{
	bool is_histogram = metric_catalog[name->metric].type == METRIC_HISTOGRAM;
	uint32_t count = metrics->series.count;
	struct series *series = NULL;
	struct series_key key;

	if (make_key(&metrics->strings, name, true, &key))
		series = table_get(&metrics->series, &key);
	if (!series || metrics->series.count == count)
		return series;

	if (is_histogram)
		series->histogram = calloc(1, sizeof(*series->histogram));
	if ((is_histogram && !series->histogram) ||
	    series_budget_charge(&metrics->budget, key.service, name)) {
		free(series->histogram);
		table_remove(&metrics->series, series);
		return NULL;
	}
	metrics->process_count += name->metric == METRIC_TARGET_UP;
	return series;
}

struct series *metrics_series(struct metrics *metrics, const struct series_name *name)
{
	struct series *series = find(metrics, name);
	struct series_name fitting;
	uint32_t service;

	if (series)
		return series;
	fitting = *name;
	service = strings_intern(&metrics->strings, name->service);
	if (metrics->is_unlimited || !series_budget_coarsen(&metrics->budget, service, &fitting))
		return find_or_create(metrics, name);

	metrics_add(metrics, SERIES(METRIC_DROPPED, name->service, "series_limit"), 1);
	if (!find(metrics, &fitting))
		series_budget_coarsen(&metrics->budget, service, &fitting);
	return find_or_create(metrics, &fitting);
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
	struct series *series = metrics_series(metrics, name);

	if (!series)
		return -ENOMEM;
	series->value += amount;
	return amount ? log_change(metrics, series, (struct point){ .value = amount }) : 0;
}

static int trim_ended_processes(struct metrics *metrics);

int metrics_set(struct metrics *metrics, const struct series_name *name, double value)
{
	struct series *series = metrics_series(metrics, name);

	if (!series)
		return -ENOMEM;
	series->value = value;
	return log_change(metrics, series, (struct point){ .value = value })
		       ?: trim_ended_processes(metrics);
}

int metrics_observe(struct metrics *metrics, const struct series_name *name,
		    const struct observations *observations)
{
	struct series *series = metrics_series(metrics, name);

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

/* Says whether a series is kept, and may rename it. */
typedef bool series_editor(struct series_name *name, void *context);

static void add_series(struct series *into, const struct series *from)
{
	if (from->histogram)
		histogram_merge(into->histogram, from->histogram);
	else if (metric_catalog[from->key.metric].is_reading)
		into->value = from->value;
	else
		into->value += from->value;
}

/* With an editor, `into` is to replace `from`, and what was within the limits there stays so. */
static int add_all(struct metrics *into, const struct metrics *from, series_editor *edit,
		   void *context)
{
	uint32_t *new_ids =
		calloc(from->series.count + 1, sizeof(*new_ids)); /* plus one; 0 is not kept */
	int err = new_ids ? 0 : -ENOMEM;

	for (uint32_t id = 0; id < from->series.count && !err; id++) {
		const struct series *series = table_at(&from->series, id);
		struct series_name name = metrics_name(from, series);
		struct series *sum;

		if ((edit && !edit(&name, context)) ||
		    (into->is_public && metric_catalog[name.metric].is_private))
			continue;
		sum = edit ? find_or_create(into, &name) : metrics_series(into, &name);
		if (!sum) {
			err = -ENOMEM;
			break;
		}
		add_series(sum, series);
		new_ids[id] = table_index(&into->series, sum) + 1;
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

static int remember_fold(struct metrics *metrics, const char *service, struct route_fold route)
{
	struct fold *entry, fold = { { strings_intern(&metrics->strings, service),
				       strings_intern(&metrics->strings, route.from) },
				     strings_intern(&metrics->strings, route.to) };

	if (fold.key.service == STRING_FAILED || fold.key.from == STRING_FAILED ||
	    fold.to == STRING_FAILED || !(entry = table_get(&metrics->route_folds, &fold.key)))
		return -ENOMEM;
	*entry = fold;
	return 0;
}

/* Made anew, so that the labels of what is left out are freed too. */
static int rebuild(struct metrics *metrics, series_editor *edit, void *context)
{
	const struct strings *texts = &metrics->strings;
	struct metrics rebuilt;
	int err;

	metrics_init_within(&rebuilt, metrics->budget.limits);
	rebuilt.timeline.step = metrics->timeline.step;
	rebuilt.timeline.bucket_width = metrics->timeline.bucket_width;
	rebuilt.is_unlimited = metrics->is_unlimited;
	rebuilt.is_public = metrics->is_public;
	rebuilt.now = metrics->now;
	err = add_all(&rebuilt, metrics, edit, context);
	table_for_each(const struct fold, fold, &metrics->route_folds)
		err = err
			      ?: remember_fold(
					 &rebuilt, strings_text(texts, fold->key.service),
					 (struct route_fold){ strings_text(texts, fold->key.from),
							      strings_text(texts, fold->to) });
	metrics_free(err ? &rebuilt : metrics);
	if (!err)
		*metrics = rebuilt;
	return err;
}

struct retention {
	bool (*keep)(const struct series_name *name, void *context);
	void *context;
};

static bool is_retained(struct series_name *name, void *context)
{
	const struct retention *retention = context;

	return retention->keep(name, retention->context);
}

int metrics_retain(struct metrics *metrics,
		   bool (*keep)(const struct series_name *name, void *context), void *context)
{
	table_for_each(const struct series, series, &metrics->series) {
		struct series_name name = metrics_name(metrics, series);

		if (!keep(&name, context))
			return rebuild(metrics, is_retained, &(struct retention){ keep, context });
	}
	return 0;
}

/* `folded` is the struct metrics whose folds apply. */
static bool fold_route(struct series_name *name, void *folded)
{
	const struct metrics *metrics = folded;
	int index = metric_label_index(name->metric, LABEL_ROUTE);
	struct fold wanted = { .key.service = strings_find(&metrics->strings, name->service) };
	const struct fold *fold;

	/* What a route was folded into may have been folded in turn. The count ends a circle. */
	for (uint32_t steps = 0; index >= 0 && steps < metrics->route_folds.count; steps++) {
		wanted.key.from = strings_find(&metrics->strings, name->labels[index]);
		fold = table_find(&metrics->route_folds, &wanted.key);
		if (!fold)
			break;
		name->labels[index] = strings_text(&metrics->strings, fold->to);
	}
	return true;
}

int metrics_fold_like(struct metrics *into, const struct metrics *from)
{
	return from->route_folds.count ? rebuild(into, fold_route, (void *)from) : 0;
}

int metrics_fold_routes(struct metrics *metrics, const char *service,
			const struct route_fold *folds, size_t count)
{
	int err = 0;

	for (size_t i = 0; i < count && !err; i++)
		err = remember_fold(metrics, service, folds[i]);
	return err ?: metrics_fold_like(metrics, metrics);
}

int metrics_add_all(struct metrics *into, const struct metrics *from)
{
	return add_all(into, from, NULL, NULL);
}

int metrics_merge(struct metrics *into, const struct metrics *from)
{
	return metrics_fold_like(into, from) ?: metrics_add_all(into, from) ?:
						       trim_ended_processes(into);
}

struct ended_process {
	uint32_t up; /* the index of its METRIC_TARGET_UP */
	double cpu_seconds;
};

struct trimming {
	const struct metrics *metrics;
	bool *is_dropped; /* by that index */
};

/* The busiest first, and of equals the latest. */
static int compare_ended(const void *left, const void *right)
{
	const struct ended_process *a = left, *b = right;

	return COMPARE(b->cpu_seconds, a->cpu_seconds) ?: COMPARE(b->up, a->up);
}

static int choose_dropped(const struct metrics *metrics, bool *is_dropped)
{
	VEC(struct ended_process) ended = { 0 };
	int err = 0;

	table_for_each(const struct series, up, &metrics->series) {
		struct series_key key = up->key;
		const struct series *cpu;

		if (key.metric != METRIC_TARGET_UP || up->value)
			continue;
		key.metric = METRIC_PROCESS_CPU;
		cpu = table_find(&metrics->series, &key);
		if (!vec_push(&ended, (struct ended_process){ table_index(&metrics->series, up),
							      cpu ? cpu->value : 0 }))
			err = -ENOMEM;
	}
	vec_sort(&ended, compare_ended);
	for (size_t i = ENDED_PROCESSES_KEPT; i < ended.count; i++)
		is_dropped[ended.items[i].up] = true;
	vec_free(&ended);
	return err;
}

static bool survives_trimming(struct series_name *name, void *context)
{
	const struct trimming *trimming = context;
	const char *pid = series_label(name, LABEL_PID);
	const struct series *up =
		pid ? find(trimming->metrics, SERIES(METRIC_TARGET_UP, name->service, pid)) : NULL;

	return !up || !trimming->is_dropped[table_index(&trimming->metrics->series, up)];
}

static int trim_ended_processes(struct metrics *metrics)
{
	uint32_t before = metrics->process_count;
	struct trimming trimming = { metrics };
	int err;

	if (before <=
	    MAX(metrics->processes_after_trim, ENDED_PROCESSES_KEPT) + ENDED_PROCESSES_KEPT)
		return 0;
	trimming.is_dropped = calloc(metrics->series.count, sizeof(bool));
	err = trimming.is_dropped ? choose_dropped(metrics, trimming.is_dropped) : -ENOMEM;
	err = err ?: rebuild(metrics, survives_trimming, &trimming);
	free(trimming.is_dropped);
	metrics->processes_after_trim = metrics->process_count;
	if (err || metrics->process_count == before)
		return err;
	return metrics_add(metrics, SERIES(METRIC_DROPPED, OWN_SERVICE, "ended_process_limit"),
			   before - metrics->process_count);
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
