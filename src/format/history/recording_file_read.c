#include <math.h>
#include <string.h>

#include "base/text.h"
#include "format/history/recording_file.h"

#include "recording.pb-c.h"

#define SKIPPED_REASON "newer_format"
/* Field 1, of the magic's length. */
#define FILE_START "\x0a\x12" RECORDING_FILE_MAGIC
/* A real file takes some ten times its size to unpack. One of empty messages would take far more.
 */
#define MAX_GROWTH 64
#define MAX_STORED_PROFILES 1000
#define MAX_STORED_SERIES 500000
#define MAX_STORED_TIME (UINT64_MAX / 4)

struct reader {
	struct input *input;
	struct recording *recording;
	const Stored__Recording *file;
	const char *damage; /* the first part that makes no sense */
	uint64_t skipped;
};

static bool check(struct reader *reader, bool is_sound, const char *part)
{
	if (!is_sound && !reader->damage)
		reader->damage = part;
	return !reader->damage;
}

static bool are_equal(const size_t *lengths, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (lengths[i] != lengths[0])
			return false;
	return true;
}

#define CHECK_COLUMNS(reader, part, ...)                                                           \
	check(reader,                                                                              \
	      are_equal((size_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((size_t[]){ __VA_ARGS__ }))), part)

static const char *text(struct reader *reader, uint64_t index)
{
	return check(reader, index < reader->file->n_strings, "texts")
		       ? reader->file->strings[index]
		       : "";
}

static const char *text_or_null(struct reader *reader, uint32_t index)
{
	return index ? text(reader, index) : NULL;
}

/* So that a time and a duration can be added. */
static uint64_t time_of(struct reader *reader, uint64_t time)
{
	return check(reader, time <= MAX_STORED_TIME, "times") ? time : 0;
}

static struct span span_of(struct reader *reader, uint64_t start, uint64_t end)
{
	return (struct span){ time_of(reader, start), time_of(reader, end) };
}

static int read_subjects(struct reader *reader)
{
	const Stored__Recording *file = reader->file;
	int result = 0;

	check(reader, file->n_profiles <= MAX_STORED_PROFILES, "profiles");
	for (size_t i = 0; i < file->n_profiles && result >= 0 && !reader->damage; i++) {
		const Stored__Profile *row = file->profiles[i];

		result = recording_add_profile(
			reader->recording,
			&(struct profile){ text(reader, row->event), row->unit, row->period_ns });
		check(reader, row->unit <= UNIT_BYTES && (result < 0 || (size_t)result == i),
		      "profiles");
	}
	for (size_t i = 0; i < file->n_processes && result >= 0; i++) {
		const Stored__Process *row = file->processes[i];

		result = recording_add_process(
			reader->recording, &(struct process){ row->pid, text(reader, row->service),
							      text(reader, row->version) });
	}
	for (size_t i = 0; i < file->n_notes && result >= 0; i++)
		result = recording_add_note(reader->recording, text(reader, file->notes[i]));
	return MIN(result, 0);
}

static int read_coverage(struct reader *reader, const Stored__Coverage *file)
{
	struct coverage *coverage = &reader->recording->coverage;
	int err = 0;

	coverage->asked = span_of(reader, file->asked_start, file->asked_end);
	coverage->is_estimated = file->is_estimated;
	for (size_t i = 0; i < file->n_watches && !err; i++) {
		const Stored__Watch *row = file->watches[i];

		/* In order, each is added at the end. */
		if (check(reader, !i || row->pid >= file->watches[i - 1]->pid, "watches"))
			err = recording_add_watch(reader->recording, row->pid,
						  text(reader, row->service),
						  span_of(reader, row->start, row->end));
	}
	for (size_t i = 0; i < file->n_losses && !err; i++) {
		const Stored__Loss *row = file->losses[i];

		if (row->kind >= LOSS_KIND_COUNT)
			reader->skipped++;
		else
			err = coverage_add_loss(
				coverage,
				&(struct loss){ row->kind, span_of(reader, row->start, row->end),
						row->segments });
	}
	return err;
}

/* Nothing is in a file twice, so each row keeps its number. */
static int check_added(struct reader *reader, uint32_t id, size_t expected, const char *part)
{
	check(reader, id == expected || id == STACK_FAILED, part);
	return id == STACK_FAILED ? -ENOMEM : 0;
}

static int read_locations(struct reader *reader, const Stored__Functions *functions,
			  const Stored__Locations *rows)
{
	uint32_t at = 0;
	int err = 0;

	CHECK_COLUMNS(reader, "functions", functions->n_name, functions->n_file, functions->n_line,
		      functions->n_column, functions->n_kind);
	CHECK_COLUMNS(reader, "locations", rows->n_function, rows->n_line, rows->n_tier,
		      rows->n_flags);
	for (size_t i = 0; i < rows->n_function && !err && !reader->damage; i++) {
		struct frame frame;

		at += rows->function[i];
		if (!check(reader,
			   at < functions->n_name && functions->kind[at] <= FRAME_MARKER &&
				   rows->tier[i] < TIER_COUNT,
			   "locations"))
			break;
		frame = (struct frame){ .name = text(reader, functions->name[at]),
					.file = text(reader, functions->file[at]),
					.function_line = functions->line[at],
					.function_column = functions->column[at],
					.line = rows->line[i],
					.kind = functions->kind[at],
					.tier = rows->tier[i],
					.inlined = rows->flags[i] & 1,
					.awaiting = rows->flags[i] & 2 };
		err = check_added(reader, stacks_add_location(&reader->recording->stacks, &frame),
				  i, "locations");
	}
	return err;
}

static int read_nodes(struct reader *reader, const Stored__Nodes *rows)
{
	struct stacks *stacks = &reader->recording->stacks;
	uint16_t *depths = calloc(rows->n_back + 1, sizeof(*depths));
	int err = depths ? 0 : -ENOMEM;

	CHECK_COLUMNS(reader, "stacks", rows->n_back, rows->n_location);
	for (size_t i = 0; i < rows->n_back && !err && !reader->damage; i++) {
		uint32_t caller = i + 1 - rows->back[i];

		if (!check(reader, caller <= i && rows->location[i] < stacks->locations.count,
			   "stacks"))
			break;
		depths[i + 1] = depths[caller] + 1;
		err = input_check_depth(reader->input, depths[i + 1])
			      ?: check_added(
					 reader,
					 stacks_push_location(stacks, caller, rows->location[i]),
					 i + 1, "stacks");
	}
	free(depths);
	return err;
}

static int read_samples(struct reader *reader, const Stored__Samples *rows)
{
	struct recording *recording = reader->recording;
	struct sample_key key = { 0 };

	CHECK_COLUMNS(reader, "samples", rows->n_profile, rows->n_pid, rows->n_thread,
		      rows->n_route, rows->n_stack, rows->n_weight);
	for (size_t i = 0; i < rows->n_profile && !reader->damage; i++) {
		int index;

		key.profile = rows->profile[i];
		key.pid = rows->pid[i];
		key.thread = recording_intern(recording, text(reader, rows->thread[i]));
		key.route = recording_intern(recording, text(reader, rows->route[i]));
		key.stack += rows->stack[i];
		if (!check(reader,
			   key.profile < recording->profiles.count &&
				   key.stack < stacks_count(&recording->stacks),
			   "samples"))
			break;
		index = input_add_sample(reader->input, &key, rows->weight[i]);
		if (index < 0)
			return index;
		check(reader, (size_t)index == i, "samples");
	}
	return 0;
}

static int read_ticks(struct reader *reader, const Stored__Ticks *rows)
{
	struct tick tick = { 0 };
	int err = 0;

	CHECK_COLUMNS(reader, "ticks", rows->n_time, rows->n_sample, rows->n_weight);
	for (size_t i = 0; i < rows->n_time && !err && !reader->damage; i++) {
		tick.time = time_of(reader, tick.time + rows->time[i]);
		tick.sample += rows->sample[i];
		tick.weight = rows->weight[i];
		if (check(reader, tick.sample < reader->recording->samples.count, "ticks"))
			err = recording_add_tick(reader->recording, &tick);
	}
	return err;
}

static uint32_t read_fields(struct reader *reader, const Stored__Event *row, struct field *fields)
{
	uint32_t count = 0;

	CHECK_COLUMNS(reader, "events", row->n_field_name, row->n_field_type, row->n_field_value);
	for (size_t i = 0; i < row->n_field_name && !reader->damage; i++) {
		const char *name = text(reader, row->field_name[i]);

		if (row->field_type[i] > FIELD_BOOLEAN || count == MAX_EVENT_FIELDS)
			reader->skipped++;
		else if (row->field_type[i] == FIELD_TEXT)
			fields[count++] = TEXT_FIELD(name, text(reader, row->field_value[i]));
		else
			fields[count++] = (struct field){ name, row->field_type[i],
							  .number = row->field_value[i] };
	}
	return count;
}

static int add_stall(struct reader *reader, const Stored__Stall *row, struct event event)
{
	struct stall stall = { .id = row->id,
			       .ongoing = row->ongoing,
			       .began_before_attach = row->began_before_attach,
			       .end_unseen = row->end_unseen,
			       .saturated = row->saturated,
			       .thread = text_or_null(reader, row->thread),
			       .method = text_or_null(reader, row->method),
			       .route = text_or_null(reader, row->route),
			       .delayed_count = row->delayed_count,
			       .listed_count = row->n_delayed_ns };
	const char *cause = text(reader, row->cause);
	struct delayed_request *delayed;
	int err;

	while (stall.cause < STALL_CAUSE_COUNT && strcmp(stall_cause_name(stall.cause), cause) != 0)
		stall.cause++;
	reader->skipped += row->base.n_unknown_fields + (stall.cause == STALL_CAUSE_COUNT);
	if (stall.cause == STALL_CAUSE_COUNT ||
	    !CHECK_COLUMNS(reader, "stalls", row->n_delayed_method, row->n_delayed_route,
			   row->n_delayed_ns))
		return 0;
	delayed = calloc(stall.listed_count + 1, sizeof(*delayed));
	if (!delayed)
		return -ENOMEM;
	for (size_t i = 0; i < stall.listed_count; i++)
		delayed[i] = (struct delayed_request){ text_or_null(reader, row->delayed_method[i]),
						       text_or_null(reader, row->delayed_route[i]),
						       row->delayed_ns[i] };
	stall.delayed = delayed;
	event.stall = &stall;
	err = recording_add_event(reader->recording, &event);
	free(delayed);
	return err;
}

static int read_event(struct reader *reader, const Stored__Event *row)
{
	struct field fields[MAX_EVENT_FIELDS];
	struct event event = { .name = text(reader, row->name),
			       .time = time_of(reader, row->time),
			       .duration_ns = time_of(reader, row->duration_ns),
			       .pid = row->pid,
			       .tid = row->tid,
			       .stack = row->stack,
			       .field_count = read_fields(reader, row, fields),
			       .fields = fields };

	reader->skipped += row->base.n_unknown_fields;
	if (!check(reader, event.stack < stacks_count(&reader->recording->stacks), "events"))
		return 0;
	return row->stall ? add_stall(reader, row->stall, event)
			  : recording_add_event(reader->recording, &event);
}

/* Steps `*place` through a column of buckets, and gives the bound there. */
static uint64_t next_bound(struct reader *reader, uint32_t *place, int32_t change)
{
	*place += change;
	return check(reader, *place < reader->file->n_bounds, "buckets")
		       ? reader->file->bounds[*place]
		       : 0;
}

static double number(struct reader *reader, double value)
{
	reader->skipped += !isfinite(value);
	return isfinite(value) ? value : 0;
}

static void read_histogram(struct reader *reader, const Stored__Series *row,
			   struct histogram *histogram)
{
	uint32_t place = 0;

	histogram_add(histogram,
		      &(struct observations){ .sum_ns = row->sum_ns, .max_ns = row->max_ns });
	CHECK_COLUMNS(reader, "histograms", row->n_bucket, row->n_count);
	for (size_t i = 0; i < row->n_bucket && !reader->damage; i++)
		histogram_add(histogram,
			      &(struct observations){
				      histogram_bucket(next_bound(reader, &place, row->bucket[i])),
				      row->count[i] });
}

static bool has_sound_points(struct reader *reader, const Stored__Series *row,
			     const struct metric *metric)
{
	if (metric->type == METRIC_HISTOGRAM)
		return CHECK_COLUMNS(reader, "points", row->n_point_step, row->n_point_count,
				     row->n_point_bucket, row->n_point_max, row->n_point_sum);
	if (metric->is_reading)
		return CHECK_COLUMNS(reader, "points", row->n_point_step, row->n_point_count,
				     row->n_point_value, row->n_point_last, row->n_point_peak);
	return CHECK_COLUMNS(reader, "points", row->n_point_step, row->n_point_value);
}

static int read_points(struct reader *reader, const Stored__Series *row,
		       const struct series *series)
{
	struct metrics *metrics = &reader->recording->metrics;
	const struct metric *metric = &metric_catalog[series->key.metric];
	struct point point = { .key.series = table_index(&metrics->series, series),
			       .is_reading = metric->is_reading };
	uint32_t place = 0;
	int err = 0;

	has_sound_points(reader, row, metric);
	for (size_t i = 0; i < row->n_point_step && !err && !reader->damage; i++) {
		point.key.time =
			time_of(reader, point.key.time + row->point_step[i] * reader->file->step);
		if (series->histogram) {
			uint64_t bound = next_bound(reader, &place, row->point_bucket[i]);

			point.key.bucket = histogram_bucket(bound);
			point.count = row->point_count[i];
			point.max_ns = bound - row->point_max[i];
			point.value = (double)(point.count * point.max_ns - row->point_sum[i]);
		} else {
			point.value = number(reader, row->point_value[i]);
		}
		if (metric->is_reading) {
			point.count = row->point_count[i];
			point.last = number(reader, row->point_last[i]);
			point.peak = (float)number(reader, row->point_peak[i]);
		}
		err = timeline_add(&metrics->timeline, &point);
	}
	return err;
}

/* False for a later release's metric. Series that differ only in such a label are added up. */
static bool read_name(struct reader *reader, const Stored__Series *row, struct series_name *name)
{
	const char *metric = text(reader, row->name);

	*name = (struct series_name){ .service = text(reader, row->service) };
	while (name->metric < METRIC_COUNT &&
	       strcmp(metric_catalog[name->metric].name, metric) != 0)
		name->metric++;
	reader->skipped += row->base.n_unknown_fields + (name->metric == METRIC_COUNT);
	if (name->metric == METRIC_COUNT ||
	    !CHECK_COLUMNS(reader, "labels", row->n_label_name, row->n_label_value))
		return false;
	for (size_t i = 0; i < row->n_label_name; i++) {
		int place = metric_label_index(name->metric, text(reader, row->label_name[i]));

		if (place < 0)
			reader->skipped++;
		else
			name->labels[place] = text(reader, row->label_value[i]);
	}
	return true;
}

static int read_series(struct reader *reader, const Stored__Series *row)
{
	struct series_name name;
	struct series *series;

	if (!read_name(reader, row, &name))
		return 0;
	series = metrics_series(&reader->recording->metrics, &name);
	if (!series)
		return -ENOMEM;
	if (series->histogram)
		read_histogram(reader, row, series->histogram);
	else if (metric_catalog[name.metric].is_reading)
		series->value = number(reader, row->value);
	else
		series->value += number(reader, row->value);
	return read_points(reader, row, series);
}

static int read_metrics(struct reader *reader)
{
	const Stored__Recording *file = reader->file;
	struct metrics *metrics = &reader->recording->metrics;
	int err = timeline_coarsen(&metrics->timeline, file->step, file->bucket_width);

	if (file->n_series > MAX_STORED_SERIES)
		return fail(reader->input->error, -EFBIG, "it has more than %d series, the limit",
			    MAX_STORED_SERIES);
	if (!file->step)
		metrics->timeline.step = 0;
	for (size_t i = 0; i < file->n_series && !err && !reader->damage; i++)
		err = read_series(reader, file->series[i]);
	return err;
}

static int count_skipped(struct reader *reader)
{
	reader->recording->metrics.now = reader->recording->start;
	return metrics_add(&reader->recording->metrics,
			   SERIES(METRIC_DROPPED, OWN_SERVICE, SKIPPED_REASON),
			   (double)reader->skipped)
		       ?: recording_add_note(
				  reader->recording,
				  "A newer nodeprof stored things that this one does not know. Upgrade to see them.");
}

uint64_t recording_file_skipped(const struct recording *recording)
{
	return to_uint64(metrics_sum(&recording->metrics,
				     SERIES(METRIC_DROPPED, OWN_SERVICE, SKIPPED_REASON)));
}

static int read_file(struct reader *reader)
{
	const Stored__Recording *file = reader->file;
	struct recording *recording = reader->recording;
	int err;

	if (file->version != RECORDING_FILE_VERSION)
		return fail(reader->input->error, -EPROTONOSUPPORT,
			    "it is of version %u, and this nodeprof reads up to version %d",
			    file->version, RECORDING_FILE_VERSION);
	if (!file->coverage || !file->functions || !file->locations || !file->nodes ||
	    !file->samples || !file->ticks)
		return input_invalid(reader->input, "a part of the recording is missing");
	reader->skipped = file->base.n_unknown_fields;
	recording->start = time_of(reader, file->start);
	recording->end = MAX(time_of(reader, file->end), recording->start);
	recording->metrics.is_unlimited = true;
	err = read_subjects(reader) ?: read_coverage(reader, file->coverage);
	err = err ?: read_locations(reader, file->functions, file->locations);
	err = err ?: read_nodes(reader, file->nodes);
	err = err ?: read_samples(reader, file->samples);
	err = err ?: read_ticks(reader, file->ticks);
	for (size_t i = 0; i < file->n_events && !err && !reader->damage; i++)
		err = read_event(reader, file->events[i]);
	err = err ?: read_metrics(reader);
	if (!err && reader->damage)
		return input_invalid(reader->input, "the recording's %s are damaged",
				     reader->damage);
	return !err && reader->skipped ? count_skipped(reader) : err;
}

bool recording_file_recognises(const struct input *input)
{
	return text_starts_with(input->bytes, FILE_START);
}

struct allowance {
	size_t left;
	bool memory_ran_out;
};

static void *allocate(void *context, size_t size)
{
	struct allowance *allowance = context;
	void *memory;

	if (size >= allowance->left)
		return NULL;
	allowance->left -= size;
	memory = malloc(size ?: 1);
	allowance->memory_ran_out |= !memory;
	return memory;
}

static void release(void *context, void *memory)
{
	(void)context;
	free(memory);
}

int recording_file_read(struct input *input)
{
	struct allowance allowance = { MIB + MAX_GROWTH * input->size };
	Stored__Recording *file;
	int err;

	if (!recording_file_recognises(input))
		return input_invalid(input, "it is not a recording of nodeprof's");
	file = stored__recording__unpack(&(ProtobufCAllocator){ allocate, release, &allowance },
					 input->size, (const uint8_t *)input->bytes);
	if (!file)
		return allowance.memory_ran_out
			       ? -ENOMEM
			       : input_invalid(input, "the recording is damaged or cut short");
	err = read_file(&(struct reader){ input, input->recording, file });
	stored__recording__free_unpacked(file, NULL);
	return err;
}
