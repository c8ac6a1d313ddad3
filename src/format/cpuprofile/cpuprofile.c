#include "format/cpuprofile/cpuprofile.h"

#include <string.h>

#include "base/clock.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "format/spelling.h"

#define ROOT 0
#define IDLE 1
#define FAILED UINT32_MAX
/* Where the rate is unknown: that of `node --cpu-prof`. */
#define DEFAULT_PERIOD MILLISECOND

enum node_type {
	NODE_ROOT,
	NODE_IDLE,
	NODE_THREAD,
	NODE_FUNCTION,
	NODE_INLINED,
	NODE_AWAITING,
};

struct node {
	struct node_key {
		uint32_t parent, type;
		uint32_t subject; /* a function, or a thread's role */
		uint32_t pid;	  /* of a thread */
		uint32_t line;	  /* of an await */
	} key;
	uint32_t first_child, next_sibling;
	uint32_t first_line; /* an index into `lines` plus one */
	uint64_t hits;
	uint64_t total; /* of a thread */
};

struct line_hits {
	struct {
		uint32_t node, line;
	} key;
	uint32_t next;
	uint64_t hits;
};

/* Where a sample of the recording lies. */
struct place {
	uint32_t thread, node;
	uint64_t untimed; /* the weight that is not on the timeline yet */
};

struct entry {
	uint64_t time_us;
	uint32_t node;
};

struct writer {
	const struct recording *recording;
	struct table nodes, lines;
	struct place *places; /* by sample */
	VEC(uint32_t) path;
	VEC(struct entry) timeline;
	/* One long entry stands for a whole weight, where that is no count, or too large a count.
	 */
	bool is_condensed;
	uint64_t unit_ns, now;
};

static struct node *node_at(const struct writer *writer, uint32_t index)
{
	return table_at(&writer->nodes, index);
}

static uint32_t add_node(struct writer *writer, struct node_key key)
{
	uint32_t count = writer->nodes.count;
	struct node *node = key.parent == FAILED ? NULL : table_get(&writer->nodes, &key);

	if (!node)
		return FAILED;
	if (count && writer->nodes.count > count) {
		node->next_sibling = node_at(writer, key.parent)->first_child;
		node_at(writer, key.parent)->first_child = count;
	}
	return table_index(&writer->nodes, node);
}

static uint32_t add_stack(struct writer *writer, uint32_t node, uint32_t stack)
{
	const struct stacks *stacks = &writer->recording->stacks;

	for (writer->path.count = 0; stack; stack = stacks_node(stacks, stack)->caller)
		if (!vec_push(&writer->path, stacks_node(stacks, stack)->location))
			return FAILED;
	while (writer->path.count) {
		const struct location *location =
			stacks_location(stacks, writer->path.items[--writer->path.count]);
		struct node_key key = { node, location->inlined ? NODE_INLINED : NODE_FUNCTION,
					location->function };

		if (location->awaiting) {
			key.type = NODE_AWAITING;
			key.line = location->line;
		}
		node = add_node(writer, key);
	}
	return node;
}

static bool count_line(struct writer *writer, uint32_t node, const struct sample *sample)
{
	struct line_hits wanted = { .key.node = node }, *line;

	if (sample->key.stack)
		wanted.key.line = stacks_frame(&writer->recording->stacks, sample->key.stack).line;
	if (!wanted.key.line)
		return true;
	line = table_get(&writer->lines, &wanted.key);
	if (!line)
		return false;
	if (!line->hits) {
		line->next = node_at(writer, node)->first_line;
		node_at(writer, node)->first_line = writer->lines.count;
	}
	line->hits += sample->weight;
	return true;
}

static bool place_sample(struct writer *writer, const struct sample *sample, struct place *place)
{
	const struct sample_key *key = &sample->key;

	if (key->thread || key->pid || !key->stack)
		place->thread = add_node(
			writer, (struct node_key){ ROOT, NODE_THREAD, key->thread, key->pid });
	place->node = add_stack(writer, place->thread, key->stack);
	if (place->node == FAILED)
		return false;
	place->untimed = sample->weight;
	node_at(writer, place->thread)->total += sample->weight;
	node_at(writer, place->node)->hits += sample->weight;
	return count_line(writer, place->node, sample);
}

static bool build_tree(struct writer *writer)
{
	const struct table *samples = &writer->recording->samples;

	if (add_node(writer, (struct node_key){ .type = NODE_ROOT }) == FAILED ||
	    add_node(writer, (struct node_key){ .type = NODE_IDLE }) == FAILED)
		return false;
	for (uint32_t i = 0; i < samples->count; i++) {
		const struct sample *sample = table_at(samples, i);

		if (!sample->key.profile && sample->weight &&
		    !place_sample(writer, sample, &writer->places[i]))
			return false;
	}
	return true;
}

static bool runs_javascript(const struct writer *writer, const struct node *thread)
{
	const char *role = recording_text(writer->recording, thread->key.subject);

	return strcmp(role, "main") == 0 || text_starts_with(role, "worker-");
}

static uint32_t choose_timed_thread(const struct writer *writer)
{
	uint32_t best = ROOT;

	for (uint32_t id = node_at(writer, ROOT)->first_child; id;) {
		const struct node *node = node_at(writer, id), *rival = node_at(writer, best);

		if (node->key.type == NODE_THREAD &&
		    (runs_javascript(writer, node) != runs_javascript(writer, rival)
			     ? runs_javascript(writer, node)
			     : node->total > rival->total))
			best = id;
		id = node->next_sibling;
	}
	return best;
}

static bool add_entry(struct writer *writer, uint32_t node, uint64_t weight)
{
	uint64_t start = writer->now, length;

	if (__builtin_mul_overflow(weight, writer->unit_ns, &length) ||
	    __builtin_add_overflow(start, length, &writer->now))
		writer->now = UINT64_MAX;
	return vec_push(&writer->timeline, (struct entry){ start / MICROSECOND, node });
}

static bool add_weight(struct writer *writer, struct place *place, uint64_t weight)
{
	uint64_t step = writer->is_condensed ? weight : 1;

	place->untimed -= weight;
	for (; weight; weight -= step)
		if (!add_entry(writer, place->node, step))
			return false;
	return true;
}

/* A gap of less than half a sample is the timer's jitter. */
static bool idle_until(struct writer *writer, uint64_t time)
{
	if (time > writer->now && time - writer->now > writer->unit_ns / 2) {
		node_at(writer, IDLE)->hits++;
		if (!add_entry(writer, IDLE, 0))
			return false;
	}
	writer->now = time;
	if (writer->timeline.count)
		writer->now = MAX(time, writer->timeline.items[writer->timeline.count - 1].time_us *
						MICROSECOND);
	return true;
}

static bool add_timed_thread(struct writer *writer, uint32_t thread)
{
	vec_for_each(tick, &writer->recording->ticks) {
		struct place *place = &writer->places[tick->sample];
		/* A long entry must not be cut short by the next. */
		uint64_t time = writer->is_condensed ? MAX(tick->time, writer->now) : tick->time;

		if (place->thread == thread && place->untimed &&
		    (!idle_until(writer, MAX(time, writer->recording->start)) ||
		     !add_weight(writer, place, MIN(tick->weight, place->untimed))))
			return false;
	}
	return true;
}

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->node, b->node);
}

static bool build_timeline(struct writer *writer)
{
	const struct recording *recording = writer->recording;
	bool ok = add_timed_thread(writer, choose_timed_thread(writer));
	bool has_real_times = writer->timeline.count;

	qsort(writer->places, recording->samples.count, sizeof(*writer->places), compare_places);
	for (uint32_t i = 0; i < recording->samples.count && ok; i++)
		ok = add_weight(writer, &writer->places[i], writer->places[i].untimed);
	if (has_real_times && recording->end > writer->now)
		ok = ok && idle_until(writer, recording->end);
	return ok;
}

static void write_call_frame(struct json_writer *json, const struct frame *frame)
{
	json_begin_object(json, "callFrame");
	json_write_string(json, "functionName", frame->name);
	json_write_string(json, "scriptId", "0");
	json_write_string(json, "url", frame->file ? frame->file : "");
	json_write_int(json, "lineNumber", (int64_t)frame->function_line - 1);
	json_write_int(json, "columnNumber", (int64_t)frame->function_column - 1);
	json_end_object(json);
}

static void write_thread(struct json_writer *json, const struct recording *recording,
			 const struct node_key *key)
{
	const struct process *process = recording_find_process(recording, key->pid);
	const char *role = recording_text(recording, key->subject);
	char name[256];

	if (process && recording->processes.count > 1)
		snprintf(name, sizeof(name), "%.128s-%u %.64s", process->service, key->pid, role);
	else
		text_copy(name, sizeof(name), *role ? role : NAME_UNKNOWN);
	write_call_frame(json, &(struct frame){ .name = name });
	json_begin_object(json, "nodeprof");
	json_write_string(json, "thread", role);
	json_write_uint(json, "pid", key->pid);
	json_write_string(json, "service", process ? process->service : "");
	json_end_object(json);
}

static void write_function(struct json_writer *json, const struct recording *recording,
			   const struct node_key *key)
{
	const struct function *function = stacks_function(&recording->stacks, key->subject);

	write_call_frame(json, &(struct frame){ recording_text(recording, function->name),
						recording_text(recording, function->file),
						function->line, function->column });
	json_begin_object(json, "nodeprof");
	json_write_string(json, "kind", frame_kind_name(function->kind));
	if (key->type == NODE_INLINED)
		json_write_bool(json, "inlined", true);
	json_write_flag_if_set(json, "awaiting", key->type == NODE_AWAITING);
	json_write_uint_if_any(json, "line", key->line);
	json_end_object(json);
}

static void write_lines(struct json_writer *json, const struct writer *writer, uint32_t id)
{
	json_begin_array(json, "positionTicks");
	while (id) {
		const struct line_hits *line = table_at(&writer->lines, id - 1);

		json_begin_object(json, NULL);
		json_write_uint(json, "line", line->key.line);
		json_write_uint(json, "ticks", line->hits);
		json_end_object(json);
		id = line->next;
	}
	json_end_array(json);
}

static void write_node(struct json_writer *json, const struct writer *writer, uint32_t index)
{
	const struct node *node = node_at(writer, index);

	json_begin_object(json, NULL);
	json_write_uint(json, "id", index + 1);
	if (index == ROOT || index == IDLE)
		write_call_frame(json, &(struct frame){ index == ROOT ? "(root)" : "(idle)" });
	else if (node->key.type == NODE_THREAD)
		write_thread(json, writer->recording, &node->key);
	else
		write_function(json, writer->recording, &node->key);
	json_write_uint(json, "hitCount", node->hits);
	json_begin_array(json, "children");
	for (uint32_t id = node->first_child; id; id = node_at(writer, id)->next_sibling)
		json_write_uint(json, NULL, id + 1);
	json_end_array(json);
	if (node->first_line)
		write_lines(json, writer, node->first_line);
	json_end_object(json);
}

static void write_profile(FILE *out, const struct writer *writer, const struct profile *profile)
{
	uint64_t last_us = writer->recording->start / MICROSECOND;
	struct json_writer json = { .out = out };

	json_begin_object(&json, NULL);
	json_begin_array(&json, "nodes");
	for (uint32_t index = 0; index < writer->nodes.count; index++)
		write_node(&json, writer, index);
	json_end_array(&json);
	json_write_uint(&json, "startTime", last_us);
	json_write_uint(&json, "endTime", writer->now / MICROSECOND);
	json_begin_array(&json, "samples");
	vec_for_each(entry, &writer->timeline)
		json_write_uint(&json, NULL, entry->node + 1);
	json_end_array(&json);
	json_begin_array(&json, "timeDeltas");
	vec_for_each(entry, &writer->timeline) {
		json_write_uint(&json, NULL, entry->time_us - last_us);
		last_us = entry->time_us;
	}
	json_end_array(&json);
	json_begin_object(&json, "nodeprof");
	json_write_uint(&json, "version", CPUPROFILE_EXTENSION_VERSION);
	json_write_string(&json, "event", profile->event);
	json_write_string(&json, "unit", weight_unit_name(profile->unit));
	json_write_uint(&json, "period_ns", profile->period_ns);
	json_write_uint(&json, "end_us", writer->recording->end / MICROSECOND);
	json_write_bool(&json, "condensed", writer->is_condensed);
	json_end_object(&json);
	json_end_object(&json);
	putc('\n', out);
}

int cpuprofile_write(FILE *out, const struct recording *recording,
		     const struct write_options *options, struct error *error)
{
	static const struct profile none = { "cpu", UNIT_SAMPLES };
	const struct profile *profile =
		recording->profiles.count ? recording->profiles.items : &none;
	struct writer writer = {
		.recording = recording,
		.nodes = TABLE_OF(struct node, key),
		.lines = TABLE_OF(struct line_hits, key),
		.places = calloc(recording->samples.count + 1, sizeof(*writer.places)),
		.is_condensed = profile->unit != UNIT_SAMPLES ||
				recording_total_weight(recording, 0) > MAX_TICKS,
		.unit_ns = MICROSECOND,
		.now = recording->start,
	};
	bool ok;

	(void)options;
	if (profile->unit == UNIT_SAMPLES)
		writer.unit_ns = profile->period_ns ? profile->period_ns : DEFAULT_PERIOD;
	ok = writer.places && build_tree(&writer) && build_timeline(&writer);
	if (ok)
		write_profile(out, &writer, profile);
	table_free(&writer.nodes);
	table_free(&writer.lines);
	free(writer.places);
	vec_free(&writer.path);
	vec_free(&writer.timeline);
	return ok ? 0 : fail_no_memory(error);
}
