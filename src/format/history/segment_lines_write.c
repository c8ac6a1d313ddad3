#include "base/clock.h"
#include "base/json_writer.h"
#include "format/history/segment_lines.h"
#include "format/jsonl/jsonl.h"

static struct json_writer begin_line(FILE *out, const char *record)
{
	struct json_writer json = { .out = out };

	json_begin_object(&json, NULL);
	json_write_string(&json, "record", record);
	return json;
}

static void end_line(struct json_writer *json)
{
	json_end_object(json);
	putc('\n', json->out);
}

static void write_head(FILE *out, const struct recording *recording)
{
	struct json_writer json = begin_line(out, "segment");

	json_write_uint(&json, "version", HISTORY_VERSION);
	json_write_uint(&json, "start_ns", recording->start);
	json_write_uint(&json, "end_ns", recording->end);
	end_line(&json);
}

/* Buckets go by their upper bound, which means the same in every version. */
static void write_histogram(struct json_writer *json, const struct histogram *histogram)
{
	json_write_uint(json, "sum_ns", histogram->sum_ns);
	json_write_uint(json, "max_ns", histogram->max_ns);
	json_begin_array(json, "buckets");
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (!histogram->buckets[i])
			continue;
		json_write_uint(json, NULL, histogram_bounds()[i]);
		json_write_uint(json, NULL, histogram->buckets[i]);
	}
	json_end_array(json);
}

static void write_point(struct json_writer *json, const struct point *point, bool is_bucket)
{
	json_begin_array(json, NULL);
	json_write_uint(json, NULL, point->key.time / SECOND);
	json_write_double(json, NULL, point->value);
	if (is_bucket) {
		json_write_uint(json, NULL, histogram_bounds()[point->key.bucket]);
		json_write_uint(json, NULL, point->count);
		json_write_uint(json, NULL, point->max_ns);
	}
	json_end_array(json);
}

/* These move too little, or say too little, to be worth a point a second. */
static bool has_trend(enum metric_id metric)
{
	return !metric_catalog[metric].is_reading || metric == METRIC_PROCESS_CPU ||
	       metric == METRIC_PROCESS_RESIDENT_MEMORY || metric == METRIC_PROCESS_OPEN_FDS ||
	       metric == METRIC_LOOP_UTILIZATION || metric == METRIC_LOOP_BLOCKED ||
	       metric == METRIC_SERVER_CONNECTIONS;
}

/* The timeline's points, chained by series. Links are an index plus one. */
struct chains {
	uint32_t *first, *next;
};

static void write_series(FILE *out, const struct metrics *metrics, const struct series *series,
			 const struct chains *chains)
{
	struct series_name name = metrics_name(metrics, series);
	const struct metric *metric = &metric_catalog[name.metric];
	uint32_t link = chains->first[table_index(&metrics->series, series)];
	struct json_writer json = begin_line(out, "series");

	json_write_string(&json, "name", metric->name);
	json_write_string(&json, "service", name.service);
	json_begin_object(&json, "labels");
	for (size_t i = 0; metric->labels[i]; i++)
		json_write_string(&json, metric->labels[i], name.labels[i]);
	json_end_object(&json);
	if (series->histogram)
		write_histogram(&json, series->histogram);
	else
		json_write_double(&json, "value", series->value);

	json_begin_array(&json, "points");
	for (; link && has_trend(name.metric); link = chains->next[link - 1])
		write_point(&json, table_at(&metrics->timeline.points, link - 1),
			    series->histogram);
	json_end_array(&json);
	end_line(&json);
}

static int write_metrics(FILE *out, const struct metrics *metrics)
{
	const struct table *points = &metrics->timeline.points;
	uint32_t *links = calloc(metrics->series.count + points->count + 1, sizeof(*links));
	struct chains chains;

	if (!links)
		return -ENOMEM;
	chains = (struct chains){ links, links + metrics->series.count };
	for (uint32_t i = points->count; i-- > 0;) {
		const struct point *point = table_at(points, i);

		chains.next[i] = chains.first[point->key.series];
		chains.first[point->key.series] = i + 1;
	}
	table_for_each(const struct series, series, &metrics->series)
		write_series(out, metrics, series, &chains);
	free(links);
	return 0;
}

int segment_lines_write(FILE *out, const struct recording *recording)
{
	write_head(out, recording);
	return jsonl_write(out, recording, NULL, NULL) ?: write_metrics(out, &recording->metrics);
}
