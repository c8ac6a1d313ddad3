#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "format/history/segment_lines.h"
#include "format/jsonl/jsonl.h"

#define RECORD_START "{\"record\":"

static uint64_t whole(const struct json *value)
{
	return MAX(json_int(value, 0), 0);
}

static const char *text_at(const struct json *object, const char *key)
{
	return json_string(json_get(object, key)) ?: "";
}

/* Steps through an array of numbers. Past its end, `*item` stays NULL. */
static const struct json *take(const struct json *array, const struct json **item)
{
	const struct json *taken = *item;

	*item = taken ? json_next(array, taken) : NULL;
	return taken;
}

static const struct json *first_item(const struct json *array)
{
	return json_type(array) == JSON_ARRAY ? json_next(array, NULL) : NULL;
}

static int read_head(const struct json *line, struct recording *recording, struct error *error)
{
	uint64_t version = whole(json_get(line, "version"));

	if (strcmp(text_at(line, "record"), "segment") != 0)
		return fail(error, -EINVAL, "it is not a segment of history");
	if (version != LINES_VERSION)
		return fail(error, -EPROTONOSUPPORT,
			    "it is of version %" PRIu64 ", and this nodeprof reads version %d",
			    version, LINES_VERSION);
	recording->start = whole(json_get(line, "start_ns"));
	recording->end = MAX(whole(json_get(line, "end_ns")), recording->start);
	return 0;
}

static int read_histogram(const struct json *line, const struct series_name *name,
			  struct metrics *metrics)
{
	const struct json *buckets = json_get(line, "buckets");
	const struct json *item = first_item(buckets);
	struct observations observations = { .sum_ns = whole(json_get(line, "sum_ns")),
					     .max_ns = whole(json_get(line, "max_ns")) };
	int err;

	do {
		observations.bucket = histogram_bucket(whole(take(buckets, &item)));
		observations.count = whole(take(buckets, &item));
		err = metrics_observe(metrics, name, &observations);
		observations.sum_ns = 0;
	} while (item && !err);
	return err;
}

/* The points are read by themselves, so the totals must leave none. */
static int read_total(const struct json *line, const struct series_name *name,
		      struct metrics *metrics)
{
	uint64_t step = metrics->timeline.step;
	int err;

	metrics->timeline.step = 0;
	if (metric_catalog[name->metric].type == METRIC_HISTOGRAM)
		err = read_histogram(line, name, metrics);
	else if (metric_catalog[name->metric].is_reading)
		err = metrics_set(metrics, name, json_double(json_get(line, "value"), 0));
	else
		err = metrics_add(metrics, name, json_double(json_get(line, "value"), 0));
	metrics->timeline.step = step;
	return err;
}

static int read_points(const struct json *points, uint32_t series, struct metrics *metrics)
{
	const struct series *owner = table_at(&metrics->series, series);
	int err = 0;

	json_for_each(array, points) {
		const struct json *item = first_item(array);
		struct point point = { .key.series = series,
				       .is_reading = metric_catalog[owner->key.metric].is_reading };

		point.key.time = whole(take(array, &item)) * SECOND;
		point.value = json_double(take(array, &item), 0);
		if (owner->histogram) {
			point.key.bucket = histogram_bucket(whole(take(array, &item)));
			point.count = whole(take(array, &item));
			point.max_ns = whole(take(array, &item));
		}
		err = err ?: timeline_add(&metrics->timeline, &point);
	}
	return err;
}

static int read_series(const struct json *line, struct metrics *metrics)
{
	struct series_name name = { .service = text_at(line, "service") };
	const char *metric_name = text_at(line, "name");
	const struct series *series;

	while (name.metric < METRIC_COUNT &&
	       strcmp(metric_catalog[name.metric].name, metric_name) != 0)
		name.metric++;
	if (name.metric == METRIC_COUNT)
		return 0; /* a later release's */
	for (size_t i = 0; metric_catalog[name.metric].labels[i]; i++)
		name.labels[i] =
			text_at(json_get(line, "labels"), metric_catalog[name.metric].labels[i]);

	series = read_total(line, &name, metrics) ? NULL : metrics_series(metrics, &name);
	if (!series)
		return -ENOMEM;
	return read_points(json_get(line, "points"), table_index(&metrics->series, series),
			   metrics);
}

static int read_line(char *line, bool is_first, struct recording *recording, struct error *error)
{
	struct json *object;
	int err;

	if (!is_first && !text_starts_with(line, RECORD_START))
		return jsonl_read_event(line, recording, error);
	err = json_parse(line, strlen(line), &object, error);
	if (err)
		return err;
	if (is_first)
		err = read_head(object, recording, error);
	else if (strcmp(text_at(object, "record"), "series") == 0)
		err = read_series(object, &recording->metrics);
	free(object);
	return err;
}

/* A reading was taken each second, so one that is this far inside marks an attach or an exit. */
#define READING_SLACK (1500 * MILLISECOND)
#define LONGEST_SEGMENT (600 * SECOND)

/* This version does not say when each process was watched, but its readings of CPU time show it. */
static struct span watched_span(const struct recording *recording, const struct process *process)
{
	const struct metrics *metrics = &recording->metrics;
	struct span span = { recording->start, recording->end }, read = { UINT64_MAX, 0 };
	const struct series *series;
	struct point wanted = { 0 };
	char pid[16];

	snprintf(pid, sizeof(pid), "%u", process->pid);
	series = metrics_find(metrics, SERIES(METRIC_PROCESS_CPU, process->service, pid));
	if (!series || span_length(span) > LONGEST_SEGMENT)
		return span;
	wanted.key.series = table_index(&metrics->series, series);
	for (wanted.key.time = span.start - span.start % SECOND; wanted.key.time < span.end;
	     wanted.key.time += SECOND)
		if (table_find(&metrics->timeline.points, &wanted.key))
			read = span_around(
				read, (struct span){ wanted.key.time, wanted.key.time + SECOND });
	if (read.end && read.start > span.start + READING_SLACK)
		span.start = read.start;
	if (read.end && read.end + READING_SLACK < span.end)
		span.end = read.end;
	return span;
}

int segment_lines_read(char *text, struct recording *recording, struct error *error)
{
	recording->metrics.is_unlimited = true;
	for (size_t number = 1; text && (*text || number == 1); number++) {
		struct error cause = { "out of memory" };
		int err = read_line(strsep(&text, "\n"), number == 1, recording, &cause);

		if (err)
			return fail(error, err, "line %zu: %s", number, cause.message);
	}
	vec_for_each(process, &recording->processes)
		if (recording_add_watch(recording, process->pid, process->service,
					watched_span(recording, process)))
			return fail_no_memory(error);
	return 0;
}
