/*
 * The page's data, as page/data/recording.js describes it. Long lists go column by column, and
 * times are milliseconds from the start of its range.
 */

#include <string.h>

#include "model/census_event.h"
#include "report/html/html.h"
#include "report/html/parts.h"
#include "report/summary.h"
#include "report/terminal/parts.h"

#define DATA_VERSION 3

/* The most of each that is written. */
struct detail {
	size_t ticks, bucket_points, stalls;
};

/* A file can never ask for more, so it holds nearly all. The live page fetches a narrower range. */
static const struct detail file_detail = { .ticks = SIZE_MAX,
					   .bucket_points = 200000,
					   .stalls = SIZE_MAX };
static const struct detail live_detail = { .ticks = 200000,
					   .bucket_points = 50000,
					   .stalls = 1000 };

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

static void write_watch(struct json_writer *json, uint64_t origin, uint32_t pid, struct span span)
{
	json_begin_array(json, NULL);
	json_write_uint(json, NULL, pid);
	json_write_double(json, NULL, offset_ms(origin, span.start));
	json_write_double(json, NULL, offset_ms(origin, span.end));
	json_end_array(json);
}

static void write_watches(struct json_writer *json, const struct recording *recording)
{
	struct span whole = { recording->start, recording->end };
	uint64_t origin = origin_of(recording);

	json_begin_array(json, "watches");
	vec_for_each(watch, &recording->coverage.watches)
		write_watch(json, origin, watch->pid, watch->span);
	/* A file that says only when it began and ended. */
	if (!recording->coverage.watches.count && recording_covered_time(recording, NULL, 0)) {
		vec_for_each(process, &recording->processes)
			write_watch(json, origin, process->pid, whole);
		if (!recording->processes.count)
			write_watch(json, origin, 0, whole);
	}
	json_end_array(json);
}

static void write_losses(struct json_writer *json, const struct recording *recording)
{
	uint64_t origin = origin_of(recording);

	json_begin_array(json, "losses");
	vec_for_each(loss, &recording->coverage.losses) {
		json_begin_object(json, NULL);
		json_write_double(json, "from", offset_ms(origin, loss->span.start));
		json_write_double(json, "to", offset_ms(origin, loss->span.end));
		json_write_bool(json, "isDropped", loss->kind == LOSS_DROPPED);
		json_write_uint(json, "segments", loss->segments);
		json_end_object(json);
	}
	json_end_array(json);
}

static const char *text_of(const struct event *event, const char *name)
{
	const struct field *field = event_field(event, name, FIELD_TEXT);

	return field ? field->text : "";
}

static void write_exits(struct json_writer *json, const struct recording *recording)
{
	json_begin_array(json, "exits");
	vec_for_each(event, &recording->events) {
		if (strcmp(event->name, "exit") != 0)
			continue;
		json_begin_object(json, NULL);
		json_write_uint(json, "pid", event->pid);
		json_write_double(json, "time", offset_ms(origin_of(recording), event->time));
		json_write_string(json, "signal", text_of(event, "signal"));
		json_write_int(json, "status", event_number(event, "status", FIELD_INTEGER));
		json_write_bool(json, "isOutOfMemory",
				event_number(event, "out_of_memory", FIELD_BOOLEAN));
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_holder(struct json_writer *json, uint64_t origin, const struct event *event)
{
	static const char *const figures[][2] = { { "rank", CENSUS_RANK },
						  { "objects", CENSUS_OBJECTS },
						  { "bytes", CENSUS_BYTES },
						  { "growth", CENSUS_OBJECTS_GROWTH } };

	json_begin_object(json, NULL);
	json_write_uint(json, "pid", event->pid);
	json_write_string(json, "thread", text_of(event, CENSUS_THREAD));
	json_write_double(json, "time", offset_ms(origin, event->time));
	json_write_string(json, "className", text_of(event, CENSUS_CLASS));
	json_write_string(json, "heldBy", text_of(event, CENSUS_HELD_BY));
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		json_write_int(json, figures[i][0],
			       event_number(event, figures[i][1], FIELD_INTEGER));
	json_write_double(json, "growthTime",
			  to_short_ms(event_number(event, CENSUS_GROWTH_TIME, FIELD_DURATION)));
	json_end_object(json);
}

static void write_holders(struct json_writer *json, const struct recording *recording)
{
	json_begin_array(json, "holders");
	vec_for_each(event, &recording->events)
		if (strcmp(event->name, CENSUS_EVENT) == 0)
			write_holder(json, origin_of(recording), event);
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
		if (frame.kind == FRAME_MARKER)
			json_write_bool(json, NULL, true);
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
	COLUMN(json, "awaiting", json_write_uint, locations, stacks_location(stacks, i)->awaiting);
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

	json_begin_object(json, "samples");
	COLUMN(json, "profile", json_write_uint, count, sample_at(recording, i)->key.profile);
	COLUMN(json, "pid", json_write_uint, count, sample_at(recording, i)->key.pid);
	COLUMN(json, "thread", json_write_uint, count, sample_at(recording, i)->key.thread);
	COLUMN(json, "route", json_write_uint, count, sample_at(recording, i)->key.route);
	COLUMN(json, "stack", json_write_uint, count, sample_at(recording, i)->key.stack);
	COLUMN(json, "weight", json_write_uint, count, sample_at(recording, i)->weight);
	json_end_object(json);
}

/* All or none, since a part of them would show a part of the time as idle. */
static void write_ticks(struct json_writer *json, const struct recording *recording, size_t limit)
{
	size_t count = recording->ticks.count <= limit ? recording->ticks.count : 0;
	const struct tick *ticks = recording->ticks.items;
	uint64_t origin = origin_of(recording);

	json_begin_object(json, "ticks");
	COLUMN(json, "gap", json_write_int, count,
	       offset_us(origin, ticks[i].time) - (i ? offset_us(origin, ticks[i - 1].time) : 0));
	COLUMN(json, "sample", json_write_uint, count, ticks[i].sample);
	COLUMN(json, "weight", json_write_uint, count, ticks[i].weight);
	json_end_object(json);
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

static int write_data(FILE *out, const struct recording *recording, const struct detail *detail,
		      struct error *error)
{
	struct json_writer json = { .out = out };
	struct span range = { origin_of(recording), recording_range(recording).end };

	json_begin_object(&json, NULL);
	json_write_uint(&json, "version", DATA_VERSION);
	json_write_uint(&json, "start", range.start / MILLISECOND);
	json_write_double(&json, "duration", to_ms(span_length(range)));
	write_subjects(&json, recording);
	write_watches(&json, recording);
	write_losses(&json, recording);
	write_exits(&json, recording);
	write_holders(&json, recording);
	write_functions(&json, recording);
	write_stacks(&json, &recording->stacks);
	write_samples(&json, recording);
	write_ticks(&json, recording, detail->ticks);
	if (write_labels(&json, recording) ||
	    html_write_series(&json, recording, detail->bucket_points) ||
	    html_write_traffic(&json, recording) || html_write_startups(&json, recording) ||
	    html_write_stalls(&json, recording, detail->stalls) ||
	    html_write_findings(&json, recording) || write_small_print(&json, recording))
		return fail_no_memory(error);
	json_end_object(&json);
	return 0;
}

int html_write_data(FILE *out, const struct recording *recording, struct error *error)
{
	return write_data(out, recording, &live_detail, error);
}

int html_write_file_data(FILE *out, const struct recording *recording, struct error *error)
{
	return write_data(out, recording, &file_detail, error);
}
