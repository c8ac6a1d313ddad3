/*
 * The page's data, as page/data.js describes it. Long lists go column by column, and times are
 * milliseconds from the recording's start.
 */

#include "report/html/html.h"
#include "report/html/parts.h"
#include "report/summary.h"
#include "report/terminal/parts.h"
#include "report/words.h"

#define DATA_VERSION 1

/* To the microsecond. A stall or a step may begin before the recording does. */
static int64_t offset_us(const struct recording *recording, uint64_t time)
{
	return (int64_t)(time - recording->start) / (int64_t)MICROSECOND;
}

static double offset_ms(const struct recording *recording, uint64_t time)
{
	return (double)offset_us(recording, time) / 1000;
}

static void write_subjects(struct json_writer *json, const struct recording *recording)
{
	static const char *const units[] = { [UNIT_SAMPLES] = "samples",
					     [UNIT_COUNT] = "count",
					     [UNIT_MICROSECONDS] = "microseconds",
					     [UNIT_BYTES] = "bytes" };

	json_begin_array(json, "processes");
	vec_for_each(process, &recording->processes) {
		json_begin_object(json, NULL);
		json_write_uint(json, "pid", process->pid);
		json_write_string(json, "service", process->service);
		json_write_string(json, "version", process->version);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "profiles");
	vec_for_each(profile, &recording->profiles) {
		json_begin_object(json, NULL);
		json_write_string(json, "event", profile->event);
		json_write_string(json, "unit", units[profile->unit]);
		json_write_double(json, "period", to_ms(profile->period_ns));
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_functions(struct json_writer *json, const struct recording *recording)
{
	json_begin_array(json, "functions");
	table_for_each(const struct function, function, &recording->stacks.functions) {
		struct frame frame = { .name = recording_text(recording, function->name),
				       .file = recording_text(recording, function->file),
				       .kind = function->kind };

		json_begin_array(json, NULL);
		json_write_string(json, NULL, frame.name);
		json_write_string(json, NULL, frame.file);
		json_write_uint(json, NULL, function->line);
		json_write_uint(json, NULL, frame_origin(&frame));
		json_end_array(json);
	}
	json_end_array(json);
}

static void write_stacks(struct json_writer *json, const struct stacks *stacks)
{
	size_t locations = stacks->locations.count, nodes = stacks->nodes.count;

	json_begin_object(json, "locations");
	COLUMN(json, "fn", json_write_uint, locations, stacks_location(stacks, i)->function);
	COLUMN(json, "line", json_write_uint, locations, stacks_location(stacks, i)->line);
	COLUMN(json, "tier", json_write_uint, locations, stacks_location(stacks, i)->tier);
	json_end_object(json);
	json_begin_object(json, "nodes");
	COLUMN(json, "back", json_write_uint, nodes, i + 1 - stacks_node(stacks, i + 1)->caller);
	COLUMN(json, "location", json_write_uint, nodes, stacks_node(stacks, i + 1)->location);
	json_end_object(json);
}

static const struct sample *sample_at(const struct recording *recording, size_t index)
{
	return table_at(&recording->samples, index);
}

static int write_labels(struct json_writer *json, const struct recording *recording)
{
	struct table used = SET_OF(uint32_t);
	bool ok = true;

	table_for_each(const struct sample, sample, &recording->samples)
		ok = ok && table_get(&used, &sample->key.thread) &&
		     table_get(&used, &sample->key.route);
	json_begin_object(json, "labels");
	table_for_each(const uint32_t, id, &used) {
		char key[16];

		snprintf(key, sizeof(key), "%u", *id);
		json_write_string(json, key, recording_text(recording, *id));
	}
	json_end_object(json);
	table_free(&used);
	return ok ? 0 : -ENOMEM;
}

static void write_samples(struct json_writer *json, const struct recording *recording)
{
	size_t count = recording->samples.count;
	const struct tick *ticks = recording->ticks.items;

	json_begin_object(json, "samples");
	COLUMN(json, "profile", json_write_uint, count, sample_at(recording, i)->key.profile);
	COLUMN(json, "pid", json_write_uint, count, sample_at(recording, i)->key.pid);
	COLUMN(json, "thread", json_write_uint, count, sample_at(recording, i)->key.thread);
	COLUMN(json, "route", json_write_uint, count, sample_at(recording, i)->key.route);
	COLUMN(json, "stack", json_write_uint, count, sample_at(recording, i)->key.stack);
	COLUMN(json, "weight", json_write_uint, count, sample_at(recording, i)->weight);
	json_end_object(json);

	count = recording->ticks.count;
	json_begin_object(json, "ticks");
	COLUMN(json, "gap", json_write_int, count,
	       offset_us(recording, ticks[i].time) -
		       (i ? offset_us(recording, ticks[i - 1].time) : 0));
	COLUMN(json, "sample", json_write_uint, count, ticks[i].sample);
	COLUMN(json, "weight", json_write_uint, count, ticks[i].weight);
	json_end_object(json);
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

static void write_series(struct json_writer *json, const struct metrics *metrics)
{
	COLUMN(json, "bounds", json_write_double, HISTOGRAM_BUCKETS, to_ms(histogram_bounds()[i]));
	json_begin_array(json, "series");
	table_for_each(const struct series, series, &metrics->series) {
		struct series_name name = metrics_name(metrics, series);
		const struct metric *metric = &metric_catalog[name.metric];

		json_begin_object(json, NULL);
		json_write_string(json, "name", metric->name);
		json_begin_object(json, "labels");
		json_write_string(json, "service", name.service);
		for (size_t i = 0; metric->labels[i]; i++)
			json_write_string(json, metric->labels[i], name.labels[i]);
		json_end_object(json);
		if (series->histogram)
			write_histogram(json, series->histogram);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_points(struct json_writer *json, const struct recording *recording)
{
	const struct timeline *timeline = &recording->metrics.timeline;
	const struct point *points = (const void *)timeline->points.entries;
	size_t count = timeline->points.count;

	json_write_double(json, "step", to_ms(timeline->step));
	json_begin_object(json, "points");
	COLUMN(json, "time", json_write_double, count, offset_ms(recording, points[i].key.time));
	COLUMN(json, "series", json_write_uint, count, points[i].key.series);
	COLUMN(json, "bucket", json_write_uint, count, points[i].key.bucket);
	COLUMN(json, "value", json_write_double, count, points[i].value);
	COLUMN(json, "count", json_write_uint, count, points[i].count);
	COLUMN(json, "max", json_write_double, count, to_ms(points[i].max_ns));
	json_end_object(json);
}

static void write_stall(struct json_writer *json, const struct recording *recording,
			const struct event *event)
{
	const struct stall *stall = event->stall;

	json_begin_object(json, NULL);
	json_write_double(json, "time", offset_ms(recording, event->time));
	json_write_double(json, "duration", to_ms(event->duration_ns));
	json_write_uint(json, "pid", event->pid);
	json_write_string(json, "thread", stall->thread ? stall->thread : "");
	json_write_string(json, "cause", stall_cause_name(stall->cause));
	json_write_bool(json, "saturated", stall->saturated);
	json_write_bool(json, "unfinished", stall->ongoing || stall->began_before_attach);
	json_write_string(json, "text", stall_words(&recording->stacks, event).text);
	json_write_uint(json, "stack", event->stack);
	json_write_uint(json, "delayedCount", stall->delayed_count);
	json_begin_array(json, "delayed");
	for (size_t i = 0; i < stall->listed_count; i++) {
		const struct delayed_request *request = &stall->delayed[i];

		json_begin_array(json, NULL);
		json_write_string(json, NULL, route_words(request->method, request->route).text);
		json_write_double(json, NULL, to_ms(request->queue_ns));
		json_end_array(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static int write_stalls(struct json_writer *json, const struct recording *recording)
{
	struct stalls stalls;
	int err = summarize_stalls(recording, &stalls);

	json_begin_array(json, "stalls");
	vec_for_each(event, &stalls.events)
		write_stall(json, recording, *event);
	json_end_array(json);
	vec_free(&stalls.events);
	return err;
}

static int write_small_print(struct json_writer *json, const struct recording *recording)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	int err;

	if (!out)
		return -ENOMEM;
	err = report_losses(out, recording);
	report_cost(out, recording);
	if (fclose(out))
		err = -ENOMEM;
	json_write_string(json, "footer", text);
	free(text);
	COLUMN(json, "notes", json_write_string, recording->notes.count, recording->notes.items[i]);
	return err;
}

int html_write_data(FILE *out, const struct recording *recording, struct error *error)
{
	struct json_writer json = { .out = out };

	json_begin_object(&json, NULL);
	json_write_uint(&json, "version", DATA_VERSION);
	json_write_uint(&json, "start", recording->start / MILLISECOND);
	json_write_double(&json, "duration", to_ms(recording_duration(recording)));
	write_subjects(&json, recording);
	write_functions(&json, recording);
	write_stacks(&json, &recording->stacks);
	write_samples(&json, recording);
	write_series(&json, &recording->metrics);
	write_points(&json, recording);
	if (write_labels(&json, recording) || write_stalls(&json, recording) ||
	    html_write_findings(&json, recording) || write_small_print(&json, recording))
		return fail_no_memory(error);
	json_end_object(&json);
	return 0;
}
