#include "format/cpuprofile/cpuprofile.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "base/url.h"
#include "format/spelling.h"

#define MAX_TIME_US 9e15

struct node {
	int64_t id;
	const struct json *object;
	struct node *parent;
	uint32_t depth; /* 0 until it is placed, and 1 for a root */
	bool is_idle;
	/* What it has read, so that a sample takes the same time whatever the size of its node. */
	struct sample_key key;
	struct location location; /* of its own frame, unless `key.stack` is empty */
	const struct json *lines, *next_line;
	uint64_t hits_left_on_line;
};

struct reader {
	struct input *input;
	const struct json *root;
	struct table nodes; /* of struct node; complete before any pointer into it is kept */
	VEC(struct node *) path;
	bool keeps_times;
	uint64_t idle_count, busy_count;
	double busy_us;
};

bool cpuprofile_recognises(const struct input *input)
{
	const char *at = input->bytes + strspn(input->bytes, " \t\r\n");

	/* A frame of folded stacks may start with a bracket too. */
	return (*at == '{' || *at == '[') && strchr("\"{}", at[1 + strspn(at + 1, " \t\r\n")]);
}

static int find_node(struct reader *reader, const struct json *id, struct node **node)
{
	*node = table_find(&reader->nodes, &(int64_t){ json_int(id, INT64_MIN) });
	return *node ? 0
		     : input_invalid(reader->input, "it lacks the node that is named at byte %td",
				     id->text - reader->input->bytes);
}

static int index_nodes(struct reader *reader)
{
	const struct json *list = json_get(reader->root, "nodes");

	if (json_type(list) != JSON_ARRAY)
		return input_invalid(reader->input,
				     "it is JSON, but has no \"nodes\" as a .cpuprofile has");
	json_for_each(object, list) {
		int64_t id = json_int(json_get(object, "id"), INT64_MIN);
		struct node *node = table_get(&reader->nodes, &id);

		if (!node)
			return -ENOMEM;
		if (id == INT64_MIN || node->object || !json_get(object, "callFrame"))
			return input_invalid(
				reader->input,
				"the node at byte %td lacks a \"callFrame\" or an \"id\" of its own",
				object->text - reader->input->bytes);
		node->object = object;
	}
	return 0;
}

/* Files have "children", or else "parent". */
static int link_node(struct reader *reader, struct node *node)
{
	const struct json *children = json_get(node->object, "children");
	const struct json *parent = json_get(node->object, "parent");

	json_for_each(id, children) {
		struct node *child;
		int err = find_node(reader, id, &child);

		if (err)
			return err;
		if (child->parent && child->parent != node)
			return input_invalid(reader->input, "node %" PRId64 " has two parents",
					     child->id);
		child->parent = node;
	}
	return json_type(parent) == JSON_NUMBER ? find_node(reader, parent, &node->parent) : 0;
}

/* From a number that counts from 0, and is -1 where unknown. */
static uint32_t from_one(const struct json *number)
{
	int64_t value = json_int(number, -1);

	return value >= 0 && value < UINT32_MAX ? value + 1 : 0;
}

static enum frame_kind guess_kind(const struct frame *frame)
{
	if (text_starts_with(frame->file, "wasm://"))
		return FRAME_WASM;
	if (*frame->file || !*frame->name || frame->function_line)
		return FRAME_JS;
	return text_starts_with(frame->name, "RegExp: ") ? FRAME_REGEXP : FRAME_NATIVE;
}

static struct frame read_frame(const struct json *object)
{
	const struct json *call = json_get(object, "callFrame"),
			  *own = json_get(object, "nodeprof");
	char *name = (char *)json_string(json_get(call, "functionName"));
	char *url = (char *)json_string(json_get(call, "url"));
	struct frame frame = {
		.name = name ? name : "",
		.file = url ? url : "",
		.function_line = from_one(json_get(call, "lineNumber")),
		.function_column = from_one(json_get(call, "columnNumber")),
		.inlined = json_is_true(json_get(own, "inlined")),
	};

	if (url && !own)
		url_to_path(url);
	frame.kind = frame_kind_named(json_string(json_get(own, "kind")), guess_kind(&frame));
	if (!*frame.name)
		frame.name = NAME_ANONYMOUS;
	return frame;
}

static int place_thread(struct reader *reader, struct node *node, const struct json *own)
{
	struct process process = { from_one(json_get(own, "pid")),
				   json_string(json_get(own, "service")) };

	node->key.pid = process.pid -= process.pid > 0;
	node->key.thread =
		recording_intern(reader->input->recording, json_string(json_get(own, "thread")));
	return process.pid ? input_add_process(reader->input, &process) : 0;
}

/* Which is no frame, whatever it is called. */
static bool is_root(const struct node *node, const struct frame *frame)
{
	return !node->parent && !*frame->file;
}

/* Its parent is placed already. */
static int place_node(struct reader *reader, struct node *node)
{
	const struct json *own = json_get(node->object, "nodeprof");
	struct stacks *stacks = &reader->input->recording->stacks;
	struct frame frame = read_frame(node->object);
	uint32_t location;

	node->depth = node->parent ? node->parent->depth + 1 : 1;
	if (node->parent)
		node->key = node->parent->key;
	node->is_idle = !own && !*frame.file && strcmp(frame.name, "(idle)") == 0;
	if (json_get(own, "thread"))
		return place_thread(reader, node, own);
	if (node->is_idle || is_root(node, &frame))
		return 0;
	location = stacks_add_location(stacks, &frame);
	node->key.stack = stacks_push_location(stacks, node->key.stack, location);
	if (node->key.stack == STACK_FAILED)
		return -ENOMEM;
	node->location = *stacks_location(stacks, location);
	node->lines = json_get(node->object, "positionTicks");
	if (json_type(node->lines) == JSON_ARRAY)
		node->next_line = json_next(node->lines, NULL);
	return input_check_depth(reader->input, node->depth);
}

static int place_with_callers(struct reader *reader, struct node *node)
{
	int err = 0;

	for (; node && !node->depth; node = node->parent) {
		if (reader->path.count > reader->nodes.count)
			return input_invalid(reader->input, "node %" PRId64 " is its own caller",
					     node->id);
		if (!vec_push(&reader->path, node))
			return -ENOMEM;
	}
	while (reader->path.count && !err)
		err = place_node(reader, reader->path.items[--reader->path.count]);
	return err;
}

static int check_numbers(struct reader *reader, const struct node *node)
{
	int err = input_check_numbers(reader->input, node->object, KEYS("hitCount"));

	return err ? err
		   : input_check_numbers(reader->input, json_get(node->object, "callFrame"),
					 KEYS("lineNumber", "columnNumber"));
}

static int read_tree(struct reader *reader)
{
	int err = index_nodes(reader);

	for (uint32_t i = 0; i < reader->nodes.count && !err; i++)
		err = check_numbers(reader, table_at(&reader->nodes, i));
	for (uint32_t i = 0; i < reader->nodes.count && !err; i++)
		err = link_node(reader, table_at(&reader->nodes, i));
	for (uint32_t i = 0; i < reader->nodes.count && !err; i++)
		err = place_with_callers(reader, table_at(&reader->nodes, i));
	return err;
}

/*
 * The file says how many of a node's hits fell on each line, but not which, so they are dealt out
 * in order. Takes up to `*weight` of them, and returns their stack.
 */
static uint32_t take_hits(struct stacks *stacks, struct node *node, uint64_t *weight)
{
	const struct location *location;

	while (!node->hits_left_on_line && node->next_line) {
		node->location.line = from_one(json_get(node->next_line, "line"));
		node->location.line -= node->location.line > 0;
		node->hits_left_on_line = MAX(json_int(json_get(node->next_line, "ticks"), 0), 0);
		node->next_line = json_next(node->lines, node->next_line);
	}
	if (!node->hits_left_on_line)
		return node->key.stack;
	*weight = MIN(*weight, node->hits_left_on_line);
	node->hits_left_on_line -= *weight;
	location = table_get(&stacks->locations, &node->location);
	return stacks_push_location(stacks, stacks_node(stacks, node->key.stack)->caller,
				    location ? table_index(&stacks->locations, location)
					     : STACK_FAILED);
}

/* Returns the index of the last sample that it added to. */
static int add_hits(struct reader *reader, struct node *node, uint64_t hits)
{
	int result = 0;

	reader->busy_count += hits;
	for (uint64_t weight; hits && result >= 0; hits -= weight) {
		struct sample_key key = node->key;

		weight = hits;
		key.stack = take_hits(&reader->input->recording->stacks, node, &weight);
		result = input_add_sample(reader->input, &key, weight);
	}
	return result;
}

static uint64_t to_nanoseconds(double us)
{
	return (uint64_t)fmin(fmax(us, 0), MAX_TIME_US) * MICROSECOND;
}

static int add_timed_hit(struct reader *reader, struct node *node, double time_us)
{
	struct recording *recording = reader->input->recording;
	int sample = add_hits(reader, node, 1);

	if (sample < 0 || !reader->keeps_times)
		return MIN(sample, 0);
	return recording_add_tick(recording, &(struct tick){ to_nanoseconds(time_us), sample, 1 });
}

static int read_samples(struct reader *reader, const struct json *samples)
{
	const struct json *deltas = json_get(reader->root, "timeDeltas"), *delta = NULL;
	double time_us = json_double(json_get(reader->root, "startTime"), 0);
	const struct node *previous = NULL;

	if (json_count(deltas) != json_count(samples))
		return input_invalid(reader->input, "it has %zu samples, but %zu timeDeltas",
				     json_count(samples), json_count(deltas));
	json_for_each(id, samples) {
		double step_us = json_double(delta = json_next(deltas, delta), NAN);
		struct node *node;
		int err = find_node(reader, id, &node);

		if (!isfinite(time_us += step_us))
			return input_invalid(reader->input, "the time at byte %td is not a number",
					     delta->text - reader->input->bytes);
		if (!err && !node->is_idle)
			err = add_timed_hit(reader, node, time_us);
		if (err)
			return err;
		reader->idle_count += node->is_idle;
		reader->busy_us += previous && !previous->is_idle ? step_us : 0;
		previous = node;
	}
	if (previous && !previous->is_idle)
		reader->busy_us +=
			fmax(json_double(json_get(reader->root, "endTime"), 0) - time_us, 0);
	return 0;
}

static int read_hit_counts(struct reader *reader)
{
	table_for_each(struct node, node, &reader->nodes) {
		int64_t hits = json_int(json_get(node->object, "hitCount"), 0);
		int result = hits > 0 && !node->is_idle ? add_hits(reader, node, hits) : 0;

		if (result < 0)
			return result;
	}
	return 0;
}

static int read_head(struct reader *reader, const struct json *own)
{
	struct recording *recording = reader->input->recording;
	const char *event = json_string(json_get(own, "event"));
	struct profile profile = { event ? event : "cpu",
				   weight_unit_named(json_string(json_get(own, "unit")),
						     UNIT_SAMPLES),
				   MAX(json_int(json_get(own, "period_ns"), 0), 0) };
	const struct json *end = own ? json_get(own, "end_us") : json_get(reader->root, "endTime");

	if (json_int(json_get(own, "version"), 0) > CPUPROFILE_EXTENSION_VERSION)
		return input_invalid(reader->input, "a newer nodeprof wrote it");
	recording->start = to_nanoseconds(json_double(json_get(reader->root, "startTime"), 0));
	recording->end = MAX(recording->start, to_nanoseconds(json_double(end, 0)));
	return recording_add_profile(recording, &profile);
}

/* The mean time of a sample gives the same total as a viewer shows. */
static int finish_foreign(struct reader *reader)
{
	struct recording *recording = reader->input->recording;
	char note[96];

	if (reader->busy_count)
		recording->profiles.items[0].period_ns =
			to_nanoseconds(reader->busy_us) / reader->busy_count;
	if (!reader->idle_count)
		return 0;
	snprintf(note, sizeof(note), "%" PRIu64 " idle samples of a .cpuprofile are left out.",
		 reader->idle_count);
	return recording_add_note(recording, note);
}

static int read_profile(struct reader *reader)
{
	const struct json *own = json_get(reader->root, "nodeprof");
	const struct json *samples = json_get(reader->root, "samples");
	int err = input_check_numbers(reader->input, reader->root, KEYS("startTime", "endTime"));

	/* In nodeprof's own files, only one thread's times are real. */
	reader->keeps_times = !own;
	if (!err)
		err = read_head(reader, own);
	if (!err)
		err = read_tree(reader);
	if (!err && json_count(samples) && !json_is_true(json_get(own, "condensed")))
		err = read_samples(reader, samples);
	else if (!err)
		err = read_hit_counts(reader);
	return err || own ? err : finish_foreign(reader);
}

int cpuprofile_read(struct input *input)
{
	struct reader reader = { .input = input, .nodes = TABLE_OF(struct node, id) };
	struct json *document;
	int err = json_parse(input->bytes, input->size, &document, input->error);

	if (err)
		return err;
	/* The inspector's answer to Profiler.stop has it under this key. */
	reader.root = json_get(document, "profile") ? json_get(document, "profile") : document;
	err = read_profile(&reader);
	table_free(&reader.nodes);
	vec_free(&reader.path);
	free(document);
	return err;
}
