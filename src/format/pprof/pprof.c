#include "format/pprof/pprof.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/gzip.h"
#include "format/protobuf.h"
#include "format/spelling.h"
#include "pprof.pb-c.h"

#define MAX_SAMPLE_LABELS 5

/* Writes one item of a repeated field of the profile. */
#define write_item(writer, field, item)                                                            \
	do {                                                                                       \
		Pprof__Profile piece = PPROF__PROFILE__INIT;                                       \
		__typeof__(*piece.field) only = (item);                                            \
                                                                                                   \
		piece.field = &only;                                                               \
		piece.n_##field = 1;                                                               \
		protobuf_write((writer)->out, &piece.base);                                        \
	} while (0)

/* A pprof location is a frame with those that are inlined into it: a stack in `runs`. */
struct run_node {
	uint32_t caller, location;
};

/* Of a stack of the recording. */
struct stack_top {
	uint32_t run;	/* an index into `runs` plus one */
	uint32_t below; /* the stack under that run */
};

struct writer {
	FILE *out;
	const struct recording *recording;
	bool labels_service_only, is_out_of_memory;
	struct strings strings;
	struct table mappings;	/* of the ids of their names */
	struct table functions; /* of their ids in the recording */
	struct table runs;	/* of struct run_node; `caller` is an index plus one */
	struct table locations; /* of indexes into `runs` plus one */
	struct stack_top *tops;
	uint32_t *first_ticks, *next_ticks; /* by sample and by tick: an index plus one */
	VEC(uint64_t) stack;
	VEC(int64_t) values, tick_steps;
	VEC(uint32_t) tick_weights;
	VEC(char) escaped;
};

static bool check(struct writer *writer, bool had_memory)
{
	writer->is_out_of_memory |= !had_memory;
	return had_memory;
}

/* Escaped, because strict readers refuse invalid UTF-8, and pprof prints names as they are. */
static int64_t text_id(struct writer *writer, const char *text)
{
	uint32_t id = STRING_FAILED;

	if (vec_reserve(&writer->escaped, 3 * strlen(text) + 1))
		id = strings_intern(
			&writer->strings,
			text_escape(writer->escaped.items, writer->escaped.capacity, text, ""));
	return check(writer, id != STRING_FAILED) ? id : 0;
}

/* The index of `key` in `set` plus one, which is its id in the file; 0 when memory ran out. */
static uint32_t id_in(struct writer *writer, struct table *set, const void *key)
{
	const void *entry = table_get(set, key);

	return check(writer, entry) ? table_index(set, entry) + 1 : 0;
}

static uint32_t mapping_id(struct writer *writer, const struct frame *frame)
{
	const char *state = frame->awaiting ? PPROF_AWAITING : tier_name(frame->tier);
	char name[32];
	uint32_t id;

	snprintf(name, sizeof(name), "[%s%s%s]", frame_kind_name(frame->kind), *state ? " " : "",
		 state);
	id = text_id(writer, frame->kind == FRAME_NATIVE && *frame->file ? frame->file : name);
	return id_in(writer, &writer->mappings, &id);
}

static bool is_inlined_into_caller(const struct stacks *stacks, uint32_t stack)
{
	uint32_t caller = stacks_node(stacks, stack)->caller;
	struct frame frame = stacks_frame(stacks, stack);

	return frame.inlined && caller && stacks_frame(stacks, caller).kind == frame.kind;
}

/* Callers have smaller ids, so one pass finds the run that each stack ends in. */
static void find_runs(struct writer *writer)
{
	const struct stacks *stacks = &writer->recording->stacks;

	for (uint32_t stack = 1; stack < stacks_count(stacks); stack++) {
		const struct stack_node *node = stacks_node(stacks, stack);
		struct stack_top top = { .below = node->caller };

		if (is_inlined_into_caller(stacks, stack))
			top = writer->tops[node->caller];
		top.run =
			id_in(writer, &writer->runs, &(struct run_node){ top.run, node->location });
		writer->tops[stack] = top;
	}
}

static void chain_ticks(struct writer *writer)
{
	for (size_t i = writer->recording->ticks.count; i--;) {
		uint32_t *first = &writer->first_ticks[writer->recording->ticks.items[i].sample];

		writer->next_ticks[i] = *first;
		*first = i + 1;
	}
}

static bool is_cpu_samples(const struct profile *profile)
{
	return profile->unit == UNIT_SAMPLES && strcmp(profile->event, "cpu") == 0;
}

/* Samples also get a column of time, as Go's profiles have and continuous profilers expect. */
static bool has_time_column(const struct profile *profile)
{
	return is_cpu_samples(profile) && profile->period_ns;
}

static Pprof__Column column(struct writer *writer, const char *name, const char *unit)
{
	Pprof__Column message = PPROF__COLUMN__INIT;

	message.name = text_id(writer, name);
	message.unit = text_id(writer, unit);
	return message;
}

static void write_columns(struct writer *writer, const struct profile *profile, bool is_first)
{
	Pprof__Profile head = PPROF__PROFILE__INIT;
	Pprof__Column time,
		weight = is_cpu_samples(profile)
				 ? column(writer, "samples", "count")
				 : column(writer, profile->event, weight_unit_name(profile->unit));

	write_item(writer, columns, &weight);
	if (has_time_column(profile)) {
		time = column(writer, "cpu", "nanoseconds");
		write_item(writer, columns, &time);
		head.period_column = &time;
		head.period = (int64_t)profile->period_ns;
	} else if (is_first && profile->unit == UNIT_MICROSECONDS && profile->period_ns) {
		head.period_column = &weight;
		head.period = (int64_t)(profile->period_ns / MICROSECOND);
	}
	head.default_column = is_first ? weight.name : 0;
	protobuf_write(writer->out, &head.base);
}

static void write_head(struct writer *writer)
{
	const struct recording *recording = writer->recording;
	Pprof__Profile head = PPROF__PROFILE__INIT;

	if (!recording->profiles.count)
		write_columns(writer, &(struct profile){ "cpu", UNIT_SAMPLES }, true);
	vec_for_each(profile, &recording->profiles)
		write_columns(writer, profile, profile == recording->profiles.items);
	head.start_ns = (int64_t)recording->start;
	head.duration_ns = (int64_t)(MAX(recording->end, recording->start) - recording->start);
	head.nodeprof_version = PPROF_EXTENSION_VERSION;
	protobuf_write(writer->out, &head.base);
	vec_for_each(note, &recording->notes)
		write_item(writer, comments, text_id(writer, *note));
	vec_for_each(process, &recording->processes) {
		Pprof__Process message = PPROF__PROCESS__INIT;

		message.pid = process->pid;
		message.service = text_id(writer, process->service);
		message.version = text_id(writer, process->version);
		write_item(writer, processes, &message);
	}
	/* pprof takes the first mapping for the program. */
	id_in(writer, &writer->mappings, &(uint32_t){ text_id(writer, "node") });
}

static void set_stack(struct writer *writer, Pprof__Sample *message, uint32_t stack)
{
	writer->stack.count = 0;
	for (; stack != STACK_EMPTY; stack = writer->tops[stack].below) {
		uint32_t id = id_in(writer, &writer->locations, &writer->tops[stack].run);

		check(writer, vec_push(&writer->stack, id));
	}
	message->locations = writer->stack.items;
	message->n_locations = writer->stack.count;
}

static void set_values(struct writer *writer, Pprof__Sample *message, const struct sample *sample)
{
	writer->values.count = 0;
	for (uint32_t i = 0; i < writer->recording->profiles.count; i++) {
		const struct profile *profile = &writer->recording->profiles.items[i];
		uint64_t weight = i == sample->key.profile ? sample->weight : 0;
		int64_t ns;

		if (__builtin_mul_overflow(weight, profile->period_ns, &ns))
			ns = INT64_MAX;
		check(writer, vec_push(&writer->values, (int64_t)weight));
		if (has_time_column(profile))
			check(writer, vec_push(&writer->values, ns));
	}
	message->values = writer->values.items;
	message->n_values = writer->values.count;
}

static void set_ticks(struct writer *writer, Pprof__Sample *message, uint32_t sample)
{
	uint64_t last = writer->recording->start;

	writer->tick_steps.count = writer->tick_weights.count = 0;
	for (uint32_t id = writer->first_ticks[sample]; id; id = writer->next_ticks[id - 1]) {
		const struct tick *tick = &writer->recording->ticks.items[id - 1];

		check(writer, vec_push(&writer->tick_steps, (int64_t)(tick->time - last)) &&
				      vec_push(&writer->tick_weights, tick->weight));
		last = tick->time;
	}
	message->tick_steps_ns = writer->tick_steps.items;
	message->tick_weights = writer->tick_weights.items;
	message->n_tick_steps_ns = message->n_tick_weights = writer->tick_weights.count;
}

/* `message->labels` has its room, and points to where they go. */
static void add_label(struct writer *writer, Pprof__Sample *message, const char *key,
		      const char *text)
{
	Pprof__Label *label = message->labels[message->n_labels];

	if (!*text)
		return;
	pprof__label__init(label);
	label->key = text_id(writer, key);
	label->text = text_id(writer, text);
	message->n_labels++;
}

static void add_labels(struct writer *writer, Pprof__Sample *message, const struct sample_key *key)
{
	const struct recording *recording = writer->recording;
	const struct process *process = recording_find_process(recording, key->pid);
	uint32_t js = stacks_innermost_js(&recording->stacks, key->stack);
	char pid[16];

	add_label(writer, message, "service", process ? process->service : "");
	if (writer->labels_service_only)
		return;
	/* As text, because pprof takes a numeric label for a size. */
	snprintf(pid, sizeof(pid), "%u", key->pid);
	add_label(writer, message, "pid", key->pid ? pid : "");
	add_label(writer, message, "thread", recording_text(recording, key->thread));
	add_label(writer, message, "route", recording_text(recording, key->route));
	add_label(writer, message, "tier",
		  js ? tier_name(stacks_frame(&recording->stacks, js).tier) : "");
}

static void write_sample(struct writer *writer, uint32_t index)
{
	const struct sample *sample = table_at(&writer->recording->samples, index);
	Pprof__Label labels[MAX_SAMPLE_LABELS], *label_list[MAX_SAMPLE_LABELS];
	Pprof__Sample message = PPROF__SAMPLE__INIT;

	if (!sample->weight)
		return;
	for (size_t i = 0; i < MAX_SAMPLE_LABELS; i++)
		label_list[i] = &labels[i];
	message.labels = label_list;
	add_labels(writer, &message, &sample->key);
	set_stack(writer, &message, sample->key.stack);
	set_values(writer, &message, sample);
	set_ticks(writer, &message, index);
	write_item(writer, samples, &message);
}

static void write_location(struct writer *writer, uint32_t index)
{
	const struct stacks *stacks = &writer->recording->stacks;
	Pprof__Location message = PPROF__LOCATION__INIT;
	VEC(Pprof__Line *) list = { 0 };
	VEC(Pprof__Line) lines = { 0 };
	const struct run_node *node;
	uint32_t run = *(uint32_t *)table_at(&writer->locations, index);
	struct frame physical;

	do {
		Pprof__Line line = PPROF__LINE__INIT;
		const struct location *location;

		node = table_at(&writer->runs, run - 1);
		location = stacks_location(stacks, node->location);
		line.function = id_in(writer, &writer->functions, &location->function);
		line.line = location->line;
		check(writer, vec_push(&lines, line));
	} while ((run = node->caller));
	vec_for_each(line, &lines)
		check(writer, vec_push(&list, line));
	physical = stacks_location_frame(stacks, node->location);
	message.id = index + 1;
	message.mapping = mapping_id(writer, &physical);
	message.lines = list.items;
	message.n_lines = list.count;
	write_item(writer, locations, &message);
	vec_free(&lines);
	vec_free(&list);
}

static void write_function(struct writer *writer, uint32_t index)
{
	const struct recording *recording = writer->recording;
	const struct function *function = stacks_function(
		&recording->stacks, *(uint32_t *)table_at(&writer->functions, index));
	const char *name = recording_text(recording, function->name);
	const char *file = recording_text(recording, function->file);
	Pprof__Function message = PPROF__FUNCTION__INIT;
	char placed_name[320];

	/* pprof sums functions by name, and would make one of all that have none. */
	if (strcmp(name, NAME_ANONYMOUS) == 0) {
		message.system_name = text_id(writer, name);
		snprintf(placed_name, sizeof(placed_name), "%s %.256s:%u", NAME_ANONYMOUS,
			 text_basename(file), function->line);
		name = placed_name;
	}
	message.id = index + 1;
	message.name = text_id(writer, name);
	message.file = text_id(writer, file);
	message.line = function->line;
	message.column = function->column;
	write_item(writer, functions, &message);
}

static void write_mapping(struct writer *writer, uint32_t index)
{
	Pprof__Mapping message = PPROF__MAPPING__INIT;

	message.id = index + 1;
	message.file = *(uint32_t *)table_at(&writer->mappings, index);
	/* Or a reader would look for the files, to name the frames itself. */
	message.has_functions = message.has_files = true;
	message.has_lines = message.has_inlined_frames = true;
	write_item(writer, mappings, &message);
}

static void write_string(struct writer *writer, uint32_t index)
{
	write_item(writer, strings, (char *)strings_text(&writer->strings, index));
}

static void write_each(struct writer *writer, void (*write)(struct writer *, uint32_t),
		       uint32_t count)
{
	for (uint32_t index = 0; index < count && !writer->is_out_of_memory; index++)
		write(writer, index);
}

/* Each part comes after those that add to it. */
static void write_profile(struct writer *writer)
{
	find_runs(writer);
	chain_ticks(writer);
	write_head(writer);
	write_each(writer, write_sample, writer->recording->samples.count);
	write_each(writer, write_location, writer->locations.count);
	write_each(writer, write_function, writer->functions.count);
	write_each(writer, write_mapping, writer->mappings.count);
	write_each(writer, write_string, strings_count(&writer->strings));
}

static void free_writer(struct writer *writer)
{
	strings_free(&writer->strings);
	table_free(&writer->mappings);
	table_free(&writer->functions);
	table_free(&writer->runs);
	table_free(&writer->locations);
	free(writer->tops);
	free(writer->first_ticks);
	free(writer->next_ticks);
	vec_free(&writer->stack);
	vec_free(&writer->values);
	vec_free(&writer->tick_steps);
	vec_free(&writer->tick_weights);
	vec_free(&writer->escaped);
}

int pprof_write(FILE *out, const struct recording *recording, const struct write_options *options,
		struct error *error)
{
	struct writer writer = {
		.out = gzip_open(out),
		.recording = recording,
		.labels_service_only = options && options->labels_service_only,
		.mappings = SET_OF(uint32_t),
		.functions = SET_OF(uint32_t),
		.runs = SET_OF(struct run_node),
		.locations = SET_OF(uint32_t),
		.tops = calloc(stacks_count(&recording->stacks), sizeof(*writer.tops)),
		.first_ticks = calloc(recording->samples.count + 1, sizeof(uint32_t)),
		.next_ticks = calloc(recording->ticks.count + 1, sizeof(uint32_t)),
	};

	strings_init(&writer.strings);
	if (check(&writer, writer.out && writer.tops && writer.first_ticks && writer.next_ticks))
		write_profile(&writer);
	if (writer.out)
		fclose(writer.out);
	free_writer(&writer);
	return writer.is_out_of_memory ? fail_no_memory(error) : 0;
}
