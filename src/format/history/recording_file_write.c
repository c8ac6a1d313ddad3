#include <stdlib.h>
#include <string.h>

#include "format/gzip.h"
#include "format/history/recording_file.h"
#include "format/protobuf.h"

#include "recording.pb-c.h"

struct writer {
	const struct recording *recording;
	struct strings strings;
	VEC(void *) allocations;
	bool has_failed; /* memory ran out; what is built from then on is never written */
	uint32_t bucket_places[HISTOGRAM_BUCKETS];
};

static void *allocate(struct writer *writer, size_t count, size_t size)
{
	void *memory = count && !writer->has_failed ? calloc(count, size) : NULL;

	if (count && (!memory || !vec_push(&writer->allocations, memory))) {
		writer->has_failed = true;
		free(memory);
		return NULL;
	}
	return memory;
}

/* Makes `field` a list of `value` for each `i` below `length`. */
#define COLUMN(writer, message, field, length, value)                                              \
	do {                                                                                       \
		(message)->field = allocate(writer, length, sizeof(*(message)->field));            \
		(message)->n_##field = (message)->field ? (length) : 0;                            \
		for (size_t i = 0; i < (message)->n_##field; i++)                                  \
			(message)->field[i] = (value);                                             \
	} while (0)

/* The same, with each value less the one before it. */
#define DELTA_COLUMN(writer, message, field, length, value)                                        \
	do {                                                                                       \
		COLUMN(writer, message, field, length, value);                                     \
		for (size_t i = (message)->n_##field; i-- > 1;)                                    \
			(message)->field[i] =                                                      \
				(uint64_t)(message)->field[i] - (message)->field[i - 1];           \
	} while (0)

static void *copy_of(struct writer *writer, const void *message, size_t size)
{
	void *copy = allocate(writer, 1, size);

	return copy ? memcpy(copy, message, size) : NULL;
}

#define KEEP(writer, message) copy_of(writer, &(message), sizeof(message))

static uint32_t text(struct writer *writer, const char *string)
{
	uint32_t id = strings_intern(&writer->strings, string);

	writer->has_failed |= id == STRING_FAILED;
	return id;
}

static uint32_t own_text(struct writer *writer, uint32_t id)
{
	return text(writer, recording_text(writer->recording, id));
}

static Stored__Profile *make_profile(struct writer *writer, const struct profile *profile)
{
	Stored__Profile message = STORED__PROFILE__INIT;

	message.event = text(writer, profile->event);
	message.unit = profile->unit;
	message.period_ns = profile->period_ns;
	return KEEP(writer, message);
}

static Stored__Process *make_process(struct writer *writer, const struct process *process)
{
	Stored__Process message = STORED__PROCESS__INIT;

	message.pid = process->pid;
	message.service = text(writer, process->service);
	message.version = text(writer, process->version);
	return KEEP(writer, message);
}

static Stored__Watch *make_watch(struct writer *writer, const struct watch *watch)
{
	Stored__Watch message = STORED__WATCH__INIT;

	message.pid = watch->pid;
	message.service = text(writer, watch->service);
	message.start = watch->span.start;
	message.end = watch->span.end;
	return KEEP(writer, message);
}

static Stored__Loss *make_loss(struct writer *writer, const struct loss *loss)
{
	Stored__Loss message = STORED__LOSS__INIT;

	message.kind = loss->kind;
	message.start = loss->span.start;
	message.end = loss->span.end;
	message.segments = loss->segments;
	return KEEP(writer, message);
}

static Stored__Coverage *make_coverage(struct writer *writer, const struct coverage *coverage)
{
	Stored__Coverage message = STORED__COVERAGE__INIT;

	COLUMN(writer, &message, watches, coverage->watches.count,
	       make_watch(writer, &coverage->watches.items[i]));
	COLUMN(writer, &message, losses, coverage->losses.count,
	       make_loss(writer, &coverage->losses.items[i]));
	message.asked_start = coverage->asked.start;
	message.asked_end = coverage->asked.end;
	message.is_estimated = coverage->is_estimated;
	return KEEP(writer, message);
}

static Stored__Functions *make_functions(struct writer *writer, const struct stacks *stacks)
{
	Stored__Functions message = STORED__FUNCTIONS__INIT;
	const struct function *rows = (const void *)stacks->functions.entries;
	size_t count = stacks->functions.count;

	COLUMN(writer, &message, name, count, own_text(writer, rows[i].name));
	COLUMN(writer, &message, file, count, own_text(writer, rows[i].file));
	COLUMN(writer, &message, line, count, rows[i].line);
	COLUMN(writer, &message, column, count, rows[i].column);
	COLUMN(writer, &message, kind, count, rows[i].kind);
	return KEEP(writer, message);
}

static Stored__Locations *make_locations(struct writer *writer, const struct stacks *stacks)
{
	Stored__Locations message = STORED__LOCATIONS__INIT;
	const struct location *rows = (const void *)stacks->locations.entries;
	size_t count = stacks->locations.count;

	DELTA_COLUMN(writer, &message, function, count, rows[i].function);
	COLUMN(writer, &message, line, count, rows[i].line);
	COLUMN(writer, &message, tier, count, rows[i].tier);
	COLUMN(writer, &message, flags, count, rows[i].inlined | rows[i].awaiting << 1);
	return KEEP(writer, message);
}

static Stored__Nodes *make_nodes(struct writer *writer, const struct stacks *stacks)
{
	Stored__Nodes message = STORED__NODES__INIT;
	const struct stack_node *rows = (const void *)stacks->nodes.entries;

	COLUMN(writer, &message, back, stacks->nodes.count, i + 1 - rows[i].caller);
	COLUMN(writer, &message, location, stacks->nodes.count, rows[i].location);
	return KEEP(writer, message);
}

static Stored__Samples *make_samples(struct writer *writer, const struct table *samples)
{
	Stored__Samples message = STORED__SAMPLES__INIT;
	const struct sample *rows = (const void *)samples->entries;

	COLUMN(writer, &message, profile, samples->count, rows[i].key.profile);
	COLUMN(writer, &message, pid, samples->count, rows[i].key.pid);
	COLUMN(writer, &message, thread, samples->count, own_text(writer, rows[i].key.thread));
	COLUMN(writer, &message, route, samples->count, own_text(writer, rows[i].key.route));
	DELTA_COLUMN(writer, &message, stack, samples->count, rows[i].key.stack);
	COLUMN(writer, &message, weight, samples->count, rows[i].weight);
	return KEEP(writer, message);
}

static Stored__Ticks *make_ticks(struct writer *writer, const struct tick *rows, size_t count)
{
	Stored__Ticks message = STORED__TICKS__INIT;

	DELTA_COLUMN(writer, &message, time, count, rows[i].time);
	DELTA_COLUMN(writer, &message, sample, count, rows[i].sample);
	COLUMN(writer, &message, weight, count, rows[i].weight);
	return KEEP(writer, message);
}

static Stored__Stall *make_stall(struct writer *writer, const struct stall *stall)
{
	Stored__Stall message = STORED__STALL__INIT;
	const struct delayed_request *rows = stall->delayed;

	message.id = stall->id;
	message.cause = text(writer, stall_cause_name(stall->cause));
	message.ongoing = stall->ongoing;
	message.began_before_attach = stall->began_before_attach;
	message.end_unseen = stall->end_unseen;
	message.saturated = stall->saturated;
	message.thread = text(writer, stall->thread);
	message.method = text(writer, stall->method);
	message.route = text(writer, stall->route);
	message.delayed_count = stall->delayed_count;
	COLUMN(writer, &message, delayed_method, stall->listed_count, text(writer, rows[i].method));
	COLUMN(writer, &message, delayed_route, stall->listed_count, text(writer, rows[i].route));
	COLUMN(writer, &message, delayed_ns, stall->listed_count, rows[i].queue_ns);
	return KEEP(writer, message);
}

static Stored__Event *make_event(struct writer *writer, const struct event *event)
{
	Stored__Event message = STORED__EVENT__INIT;
	const struct field *rows = event->fields;

	message.name = text(writer, event->name);
	message.time = event->time;
	message.duration_ns = event->duration_ns;
	message.pid = event->pid;
	message.tid = event->tid;
	message.stack = event->stack;
	COLUMN(writer, &message, field_name, event->field_count, text(writer, rows[i].name));
	COLUMN(writer, &message, field_type, event->field_count, rows[i].type);
	COLUMN(writer, &message, field_value, event->field_count,
	       rows[i].type == FIELD_TEXT ? text(writer, rows[i].text) : rows[i].number);
	message.stall = event->stall ? make_stall(writer, event->stall) : NULL;
	return KEEP(writer, message);
}

/* Buckets go by their bounds, which mean the same in every release. */
static void set_bounds(struct writer *writer, Stored__Recording *message)
{
	const struct metrics *metrics = &writer->recording->metrics;
	bool is_used[HISTOGRAM_BUCKETS] = { 0 };
	uint32_t used[HISTOGRAM_BUCKETS], count = 0;

	table_for_each(const struct point, point, &metrics->timeline.points)
		is_used[point->key.bucket] = true;
	table_for_each(const struct series, series, &metrics->series)
		for (size_t bucket = 0; series->histogram && bucket < HISTOGRAM_BUCKETS; bucket++)
			is_used[bucket] |= series->histogram->buckets[bucket] != 0;
	for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		writer->bucket_places[bucket] = count;
		if (is_used[bucket])
			used[count++] = bucket;
	}
	COLUMN(writer, message, bounds, count, histogram_bounds()[used[i]]);
}

static void set_histogram(struct writer *writer, Stored__Series *message,
			  const struct histogram *histogram)
{
	uint32_t used[HISTOGRAM_BUCKETS], count = 0;

	for (uint32_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		if (histogram->buckets[bucket])
			used[count++] = bucket;
	message->sum_ns = histogram->sum_ns;
	message->max_ns = histogram->max_ns;
	DELTA_COLUMN(writer, message, bucket, count, writer->bucket_places[used[i]]);
	COLUMN(writer, message, count, count, histogram->buckets[used[i]]);
}

static void set_points(struct writer *writer, Stored__Series *message, const struct metric *metric,
		       const struct point *const *rows, size_t count)
{
	uint64_t step = writer->recording->metrics.timeline.step;

	DELTA_COLUMN(writer, message, point_step, count, rows[i]->key.time / step);
	if (metric->type == METRIC_HISTOGRAM || metric->is_reading)
		COLUMN(writer, message, point_count, count, rows[i]->count);
	if (metric->type == METRIC_HISTOGRAM) {
		DELTA_COLUMN(writer, message, point_bucket, count,
			     writer->bucket_places[rows[i]->key.bucket]);
		COLUMN(writer, message, point_max, count,
		       histogram_bounds()[rows[i]->key.bucket] - rows[i]->max_ns);
		COLUMN(writer, message, point_sum, count,
		       rows[i]->count * rows[i]->max_ns - to_uint64(rows[i]->value));
		return;
	}
	COLUMN(writer, message, point_value, count, rows[i]->value);
	if (metric->is_reading) {
		COLUMN(writer, message, point_last, count, rows[i]->last);
		COLUMN(writer, message, point_peak, count, rows[i]->peak);
	}
}

struct point_cursor {
	const struct point **next, **end; /* sorted by series */
};

static Stored__Series *make_series(struct writer *writer, uint32_t index,
				   struct point_cursor *points)
{
	const struct metrics *metrics = &writer->recording->metrics;
	const struct series *series = table_at(&metrics->series, index);
	struct series_name name = metrics_name(metrics, series);
	const struct metric *metric = &metric_catalog[name.metric];
	Stored__Series message = STORED__SERIES__INIT;
	const struct point **first = points->next;
	size_t label_count = 0;

	while (metric->labels[label_count])
		label_count++;
	message.name = text(writer, metric->name);
	message.service = text(writer, name.service);
	COLUMN(writer, &message, label_name, label_count, text(writer, metric->labels[i]));
	COLUMN(writer, &message, label_value, label_count, text(writer, name.labels[i]));
	message.value = series->value;
	if (series->histogram)
		set_histogram(writer, &message, series->histogram);
	while (points->next < points->end && (*points->next)->key.series == index)
		points->next++;
	set_points(writer, &message, metric, first, points->next - first);
	return KEEP(writer, message);
}

static int compare_points(const void *left, const void *right)
{
	const struct point *a = *(const struct point *const *)left;
	const struct point *b = *(const struct point *const *)right;

	return COMPARE(a->key.series, b->key.series)
		       ?: COMPARE(a->key.time, b->key.time) ?: COMPARE(a->key.bucket, b->key.bucket);
}

static void set_metrics(struct writer *writer, Stored__Recording *message)
{
	const struct metrics *metrics = &writer->recording->metrics;
	size_t count = metrics->timeline.points.count;
	const struct point **sorted = allocate(writer, count + 1, sizeof(*sorted));
	struct point_cursor points;

	if (!sorted)
		return;
	for (size_t i = 0; i < count; i++)
		sorted[i] = table_at(&metrics->timeline.points, i);
	qsort(sorted, count, sizeof(*sorted), compare_points);
	points = (struct point_cursor){ sorted, sorted + count };
	message->step = metrics->timeline.step;
	message->bucket_width = metrics->timeline.bucket_width;
	set_bounds(writer, message);
	COLUMN(writer, message, series, metrics->series.count, make_series(writer, i, &points));
}

static void fill(struct writer *writer, Stored__Recording *message)
{
	const struct recording *recording = writer->recording;

	message->magic = RECORDING_FILE_MAGIC;
	message->version = RECORDING_FILE_VERSION;
	message->start = recording->start;
	message->end = recording->end;
	COLUMN(writer, message, profiles, recording->profiles.count,
	       make_profile(writer, &recording->profiles.items[i]));
	COLUMN(writer, message, processes, recording->processes.count,
	       make_process(writer, &recording->processes.items[i]));
	COLUMN(writer, message, notes, recording->notes.count,
	       text(writer, recording->notes.items[i]));
	message->coverage = make_coverage(writer, &recording->coverage);
	message->functions = make_functions(writer, &recording->stacks);
	message->locations = make_locations(writer, &recording->stacks);
	message->nodes = make_nodes(writer, &recording->stacks);
	message->samples = make_samples(writer, &recording->samples);
	message->ticks = make_ticks(writer, recording->ticks.items, recording->ticks.count);
	COLUMN(writer, message, events, recording->events.count,
	       make_event(writer, &recording->events.items[i]));
	set_metrics(writer, message);
	COLUMN(writer, message, strings, strings_count(&writer->strings),
	       (char *)strings_text(&writer->strings, i));
}

int recording_file_write(FILE *out, const struct recording *recording,
			 const struct write_options *options, struct error *error)
{
	Stored__Recording message = STORED__RECORDING__INIT;
	struct writer writer = { recording };
	FILE *packed;

	(void)options;
	strings_init(&writer.strings);
	fill(&writer, &message);
	packed = writer.has_failed ? NULL : gzip_open(out);
	if (packed) {
		protobuf_write(packed, &message.base);
		fclose(packed);
	}
	vec_for_each(memory, &writer.allocations)
		free(*memory);
	vec_free(&writer.allocations);
	strings_free(&writer.strings);
	return packed ? 0 : fail_no_memory(error);
}
