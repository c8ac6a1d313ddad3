#include "format/pprof/pprof.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/url.h"
#include "format/pprof/unpack.h"
#include "format/spelling.h"

#define MAX_INLINED_FRAMES 1024

struct column {
	int profile;
	uint64_t divisor; /* from a value to a weight; 0 where it only repeats another */
	uint64_t carry;	  /* what that has left over, so that the total stays right */
	uint64_t idle;	  /* the sum of its values that were left out */
};

/* A message by its id. */
struct indexed {
	uint64_t id;
	const void *message;
	uint32_t first, count; /* of a location: its frames, in `frames` */
	bool is_idle;	       /* likewise */
};

struct reader {
	struct input *input;
	const Pprof__Profile *file;
	bool has_bad_text;
	struct column columns[MAX_PPROF_COLUMNS];
	struct table mappings, functions, locations; /* of struct indexed */
	VEC(uint32_t) frames; /* the recording's locations, outermost first */
};

bool pprof_recognises(const struct input *input)
{
	/* The length of its first string, which is empty. Text holds no NUL. */
	return memchr(input->bytes, '\0', input->size);
}

static const char *text(struct reader *reader, int64_t index)
{
	if ((uint64_t)index < reader->file->n_strings)
		return reader->file->strings[index];
	reader->has_bad_text = true;
	return "";
}

static bool text_is(struct reader *reader, int64_t index, const char *expected)
{
	return strcmp(text(reader, index), expected) == 0;
}

static int find_column(struct reader *reader, const char *name, const char *unit)
{
	for (size_t i = 0; i < reader->file->n_columns; i++)
		if (text_is(reader, reader->file->columns[i]->name, name) &&
		    (!unit || text_is(reader, reader->file->columns[i]->unit, unit)))
			return i;
	return -1;
}

/* Whether column `time` is only column `count` times the period, as in Go's profiles and ours. */
static bool is_count_times_period(const Pprof__Profile *file, int count, int time)
{
	if (count < 0 || time < 0 || file->period <= 0)
		return false;
	for (size_t i = 0; i < file->n_samples; i++) {
		int64_t ns;

		if (__builtin_mul_overflow(file->samples[i]->values[count], file->period, &ns))
			ns = INT64_MAX;
		if (file->samples[i]->values[time] != ns)
			return false;
	}
	return true;
}

/* The time between two samples, where the file gives it for this column. */
static uint64_t period_of(struct reader *reader, const Pprof__Column *column)
{
	const Pprof__Column *sampled = reader->file->period_column;
	int64_t period = reader->file->period;

	if (!sampled || period <= 0 || period > UINT32_MAX ||
	    !text_is(reader, sampled->name, text(reader, column->name)))
		return 0;
	if (text_is(reader, sampled->unit, "microseconds"))
		return period * MICROSECOND;
	return text_is(reader, sampled->unit, "nanoseconds") ? period : 0;
}

static int add_profile(struct reader *reader, int index, struct profile profile)
{
	const Pprof__Column *column = reader->file->columns[index];
	struct recording *recording = reader->input->recording;

	reader->columns[index].divisor = 1;
	if (!profile.event) {
		profile.event = text(reader, column->name);
		profile.unit = weight_unit_named(text(reader, column->unit), UNIT_COUNT);
		if (text_is(reader, column->unit, "nanoseconds")) {
			profile.unit = UNIT_MICROSECONDS;
			reader->columns[index].divisor = MICROSECOND;
		}
		if (profile.unit == UNIT_MICROSECONDS)
			profile.period_ns = period_of(reader, column);
	}
	if (recording_find_profile(recording, profile.event) >= 0)
		return input_invalid(reader->input, "two of its sample types are named '%.64s'",
				     profile.event);
	reader->columns[index].profile = recording_add_profile(recording, &profile);
	return MIN(reader->columns[index].profile, 0);
}

/* The one that pprof itself shows comes first. */
static int read_columns(struct reader *reader)
{
	const Pprof__Profile *file = reader->file;
	int count = find_column(reader, "samples", "count");
	int time = find_column(reader, "cpu", "nanoseconds");
	int first = find_column(reader, text(reader, file->default_column), NULL);
	struct profile cpu = { "cpu", UNIT_SAMPLES };
	int err = 0;

	if (first < 0)
		first = (int)file->n_columns - 1;
	if (is_count_times_period(file, count, time)) {
		cpu.period_ns = file->period;
		first = first == time ? count : first;
	} else if (find_column(reader, "cpu", NULL) >= 0 ||
		   (!file->nodeprof_version && find_column(reader, "wall", NULL) >= 0)) {
		/* Its samples are not known to be of CPU time. */
		count = time = -1;
	}
	for (int step = -1; step < (int)file->n_columns && !err; step++) {
		int index = step < 0 ? first : step;

		if (index != time && step != first)
			err = add_profile(reader, index,
					  index == count ? cpu : (struct profile){ 0 });
	}
	return err;
}

static bool is_script(const char *file)
{
	static const char *const extensions[] = { ".js", ".mjs", ".cjs", ".jsx",
						  ".ts", ".mts", ".cts", ".tsx" };

	array_for_each(extension, extensions)
		if (text_ends_with(file, *extension))
			return true;
	return text_starts_with(file, "node:");
}

/* From a mapping named as pprof.h says, or else from what other tools write. */
static void set_kind(struct frame *frame, const char *mapping)
{
	char kind[16] = "", tier[16] = "";

	frame->kind = is_script(frame->file) ? FRAME_JS : FRAME_NATIVE;
	if (sscanf(mapping, "[%15[a-z] %15[a-z]", kind, tier) > 0) {
		frame->kind = frame_kind_named(kind, frame->kind);
		frame->tier = tier_named(tier);
		frame->awaiting = strcmp(tier, PPROF_AWAITING) == 0;
	}
}

static uint32_t line_number(int64_t line)
{
	return line > 0 && line <= UINT32_MAX ? line : 0;
}

static int add_frame(struct reader *reader, const struct frame *frame)
{
	uint32_t location = stacks_add_location(&reader->input->recording->stacks, frame);

	return location != STACK_FAILED && vec_push(&reader->frames, location) ? 0 : -ENOMEM;
}

static int add_line(struct reader *reader, const Pprof__Line *line, const char *mapping,
		    bool inlined)
{
	const struct indexed *entry = table_find(&reader->functions, &line->function);
	struct frame frame = { .line = line_number(line->line), .inlined = inlined };
	const Pprof__Function *function;

	if (!entry)
		return input_invalid(reader->input, "it lacks function %" PRIu64, line->function);
	function = entry->message;
	frame.name = text(reader, function->name);
	if (!*frame.name || text_is(reader, function->system_name, NAME_ANONYMOUS))
		frame.name = text(reader, function->system_name);
	frame.file = text(reader, function->file);
	frame.function_line = line_number(function->line);
	frame.function_column = function->column;
	set_kind(&frame, mapping);
	if (!*frame.name)
		frame.name = frame.kind == FRAME_JS ? NAME_ANONYMOUS : NAME_UNKNOWN;
	return add_frame(reader, &frame);
}

static int add_address(struct reader *reader, uint64_t address, const Pprof__Mapping *mapping)
{
	struct frame frame = { .name = NAME_UNKNOWN, .kind = FRAME_UNNAMED };
	char name[320];

	if (mapping && *text(reader, mapping->file)) {
		snprintf(name, sizeof(name), "[%.256s+0x%" PRIx64 "]",
			 text_basename(text(reader, mapping->file)),
			 address - mapping->start + mapping->file_offset);
		frame.name = name;
	}
	return add_frame(reader, &frame);
}

/* Pyroscope's agent puts the file before a name, and the line after it. */
static bool is_idle(const struct frame *frame)
{
	return !*frame->file && (strcmp(frame->name, NAME_IDLE) == 0 ||
				 strcmp(frame->name, ":" NAME_IDLE ":0") == 0);
}

static int read_location(struct reader *reader, struct indexed *entry)
{
	const Pprof__Location *location = entry->message;
	const struct indexed *found = table_find(&reader->mappings, &location->mapping);
	const Pprof__Mapping *mapping = found ? found->message : NULL;
	int err = 0;

	if (location->n_lines > MAX_INLINED_FRAMES)
		return fail(reader->input->error, -EFBIG,
			    "a location has more than %d inlined frames, the limit",
			    MAX_INLINED_FRAMES);
	entry->first = reader->frames.count;
	entry->count = MAX(location->n_lines, 1);
	if (!location->n_lines)
		return add_address(reader, location->address, mapping);
	for (size_t i = location->n_lines; i-- && !err;)
		err = add_line(reader, location->lines[i],
			       mapping ? text(reader, mapping->file) : "",
			       i < location->n_lines - 1);
	if (!err && !reader->file->nodeprof_version) {
		struct frame frame =
			stacks_location_frame(&reader->input->recording->stacks,
					      reader->frames.items[reader->frames.count - 1]);

		entry->is_idle = is_idle(&frame);
	}
	return err;
}

static int add_to_index(struct reader *reader, struct table *index, uint64_t id,
			const ProtobufCMessage *message)
{
	struct indexed *entry = table_get(index, &id);

	if (!entry)
		return -ENOMEM;
	if (entry->message)
		return input_invalid(reader->input, "two %s messages have the id %" PRIu64,
				     message->descriptor->short_name, id);
	entry->message = message;
	return 0;
}

static int read_locations(struct reader *reader)
{
	const Pprof__Profile *file = reader->file;
	int err = 0;

	for (size_t i = 0; i < file->n_mappings && !err; i++)
		err = add_to_index(reader, &reader->mappings, file->mappings[i]->id,
				   &file->mappings[i]->base);
	for (size_t i = 0; i < file->n_functions && !err; i++)
		err = add_to_index(reader, &reader->functions, file->functions[i]->id,
				   &file->functions[i]->base);
	for (size_t i = 0; i < file->n_locations && !err; i++)
		err = add_to_index(reader, &reader->locations, file->locations[i]->id,
				   &file->locations[i]->base);
	for (size_t i = 0; i < file->n_locations && !err; i++)
		err = read_location(reader, table_at(&reader->locations, i));
	return err;
}

static int read_stack(struct reader *reader, const Pprof__Sample *sample, uint32_t *stack)
{
	size_t depth = 0;
	int err = 0;

	*stack = STACK_EMPTY;
	for (size_t i = sample->n_locations; i-- && !err;) {
		const struct indexed *entry = table_find(&reader->locations, &sample->locations[i]);

		if (!entry || !reader->frames.items)
			return input_invalid(reader->input, "it lacks location %" PRIu64,
					     sample->locations[i]);
		for (uint32_t n = 0; n < entry->count; n++)
			*stack = stacks_push_location(&reader->input->recording->stacks, *stack,
						      reader->frames.items[entry->first + n]);
		err = input_check_depth(reader->input, depth += entry->count);
	}
	return err;
}

static int read_labels(struct reader *reader, const Pprof__Sample *sample, struct sample_key *key)
{
	struct recording *recording = reader->input->recording;
	struct process process = { 0 };

	for (size_t i = 0; i < sample->n_labels; i++) {
		const Pprof__Label *label = sample->labels[i];
		const char *value = text(reader, label->text);
		uint64_t pid = 0;

		if (text_is(reader, label->key, "thread"))
			key->thread = recording_intern(recording, value);
		else if (text_is(reader, label->key, "route"))
			key->route = recording_intern(recording, value);
		else if (text_is(reader, label->key, "service"))
			process.service = value;
		else if (text_is(reader, label->key, "pid"))
			process.pid = text_to_u64(value, 0, UINT32_MAX, &pid)
					      ? pid
					      : line_number(label->number);
	}
	key->pid = process.pid;
	return process.pid ? input_add_process(reader->input, &process) : 0;
}

static int read_ticks(struct reader *reader, const Pprof__Sample *sample, uint32_t index,
		      uint64_t weight)
{
	struct tick tick = { .time = reader->input->recording->start, .sample = index };
	size_t count = MIN(sample->n_tick_steps_ns, sample->n_tick_weights);
	int err = 0;

	/* Ticks never outweigh their sample. */
	for (size_t i = 0; i < count && sample->tick_weights[i] <= weight && !err; i++) {
		tick.time += sample->tick_steps_ns[i];
		tick.weight = sample->tick_weights[i];
		weight -= tick.weight;
		err = recording_add_tick(reader->input->recording, &tick);
	}
	return err;
}

static int read_sample(struct reader *reader, const Pprof__Sample *sample)
{
	const struct indexed *innermost =
		sample->n_locations ? table_find(&reader->locations, sample->locations) : NULL;
	struct sample_key key = { 0 };
	int err = read_stack(reader, sample, &key.stack);

	if (!err)
		err = read_labels(reader, sample, &key);
	for (size_t i = 0; i < sample->n_values && !err; i++) {
		struct column *column = &reader->columns[i];
		uint64_t weight;
		int index;

		if (sample->values[i] < 0)
			return input_invalid(
				reader->input,
				"it has negative values, as a difference of two profiles has");
		if (!column->divisor)
			continue;
		if (innermost && innermost->is_idle) {
			column->idle += sample->values[i];
			continue;
		}
		column->carry += sample->values[i];
		weight = column->carry / column->divisor;
		column->carry %= column->divisor;
		if (!weight)
			continue;
		key.profile = column->profile;
		index = input_add_sample(reader->input, &key, weight);
		err = index < 0 ? index : read_ticks(reader, sample, index, weight);
	}
	return err;
}

static int read_head(struct reader *reader)
{
	struct recording *recording = reader->input->recording;
	const Pprof__Profile *file = reader->file;
	int err = 0;

	recording->start = MAX(file->start_ns, 0);
	recording->end = recording->start + MAX(file->duration_ns, 0);
	for (size_t i = 0; i < file->n_strings; i++) {
		if (file->nodeprof_version)
			input_unescape(file->strings[i], "");
		else
			url_to_path(file->strings[i]);
	}
	for (size_t i = 0; i < file->n_processes && !err; i++)
		err = input_add_process(
			reader->input,
			&(struct process){ file->processes[i]->pid,
					   text(reader, file->processes[i]->service),
					   text(reader, file->processes[i]->version) });
	for (size_t i = 0; i < file->n_comments && file->nodeprof_version && !err; i++)
		err = recording_add_note(recording, text(reader, file->comments[i]));
	return err;
}

static int read_profile(struct reader *reader)
{
	int err = read_head(reader);

	if (!err)
		err = read_columns(reader);
	if (!err)
		err = read_locations(reader);
	for (size_t i = 0; i < reader->file->n_samples && !err; i++)
		err = read_sample(reader, reader->file->samples[i]);
	array_for_each(column, reader->columns)
		if (!err && column->idle)
			err = input_note_idle(reader->input, column->profile,
					      column->idle / column->divisor);
	if (!err && reader->has_bad_text)
		return input_invalid(reader->input, "it refers to a string that it lacks");
	return err;
}

int pprof_read(struct input *input)
{
	struct reader reader = {
		.input = input,
		.mappings = TABLE_OF(struct indexed, id),
		.functions = TABLE_OF(struct indexed, id),
		.locations = TABLE_OF(struct indexed, id),
	};
	Pprof__Profile *file;
	int err = pprof_unpack(input, &file);

	reader.file = file;
	if (!err)
		err = read_profile(&reader);
	table_free(&reader.mappings);
	table_free(&reader.functions);
	table_free(&reader.locations);
	vec_free(&reader.frames);
	pprof__profile__free_unpacked(file, NULL);
	return err;
}
