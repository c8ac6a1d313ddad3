/*
 * A trace from the Performance panel of DevTools, or from `node --trace-event-categories`. Only its
 * samples are read. A "Profile" event starts those of a thread, and "ProfileChunk" events with the
 * same id bring nodes and samples. A "CpuProfile" event holds a whole .cpuprofile.
 */
#include <string.h>

#include "format/v8_profile/readers.h"

struct part {
	uint32_t pid, tid;
	uint64_t id; /* of its profile, within the process */
	enum {
		PART_START,
		PART_CHUNK,
		PART_WHOLE
	} type;
	double time_us;
	const struct json *data;
};

struct thread {
	struct thread_id {
		uint32_t pid, tid; /* a `tid` of 0 stands for the process */
	} id;
	const char *name;
	double read_until_us;
};

struct reader {
	struct input *input;
	struct wall_time wall;
	VEC(struct part) parts;
	struct table threads;
};

static int add_name(struct reader *reader, struct thread_id id, const struct json *arguments)
{
	struct thread *thread = table_get(&reader->threads, &id);

	if (!thread)
		return -ENOMEM;
	thread->name = json_string(json_get(arguments, "name"));
	return 0;
}

static int collect(struct reader *reader, const struct json *event)
{
	static const char *const names[] = {
		[PART_START] = "Profile", [PART_CHUNK] = "ProfileChunk", [PART_WHOLE] = "CpuProfile"
	};
	const struct json *arguments = json_get(event, "args"), *id = json_get(event, "id");
	const char *name = json_string(json_get(event, "name")) ?: "";
	struct part part = {
		.pid = input_uint32(json_get(event, "pid")),
		.tid = input_uint32(json_get(event, "tid")),
		.id = id ? strtoull(id->text, NULL, 0) : 0, /* "0x1", or a number */
		.time_us = json_double(json_get(event, "ts"), 0),
		.data = json_get(arguments, "data"),
	};

	if (strcmp(name, "process_name") == 0)
		return add_name(reader, (struct thread_id){ part.pid }, arguments);
	if (strcmp(name, "thread_name") == 0 && part.tid)
		return add_name(reader, (struct thread_id){ part.pid, part.tid }, arguments);
	for (; part.data && part.type < ARRAY_SIZE(names); part.type++)
		if (strcmp(name, names[part.type]) == 0)
			return vec_push(&reader->parts, part) ? 0 : -ENOMEM;
	return 0;
}

/* Each profile's start, and then its chunks. V8 numbers profiles in the order that they start. */
static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	if (a->pid != b->pid || a->id != b->id)
		return COMPARE(a->pid, b->pid) ?: COMPARE(a->id, b->id);
	if (a->type != b->type)
		return COMPARE(a->type, b->type);
	return COMPARE(a->time_us, b->time_us) ?: COMPARE(a->data, b->data);
}

static int make_key(struct reader *reader, const struct thread *thread, struct sample_key *key)
{
	const struct thread *process =
		table_find(&reader->threads, &(struct thread_id){ thread->id.pid });
	const char *role = thread->name ?: "";

	if (strcmp(role, "JavaScriptMainThread") == 0 || strcmp(role, "CrRendererMain") == 0)
		role = "main";
	*key = (struct sample_key){ .pid = thread->id.pid,
				    .thread = recording_intern(reader->input->recording, role) };
	if (!key->pid)
		return 0;
	return input_add_process(reader->input,
				 &(struct process){ key->pid, process ? process->name : NULL });
}

static int read_chunks(struct reader *reader, const struct part *start, const struct part *end,
		       struct thread *thread, struct sample_key key)
{
	struct call_tree tree = CALL_TREE(reader->input, .root_key = key);
	double start_us = json_double(json_get(start->data, "startTime"), start->time_us);
	double clock_us = start_us, end_us = 0;
	int err = 0;

	if (start_us < thread->read_until_us)
		return recording_add_note(
			reader->input->recording,
			"Two profilers sampled one thread of the trace at once. Only the first is shown.");
	for (const struct part *chunk = start + 1; chunk < end && !err; chunk++)
		err = call_tree_add_list(&tree,
					 json_get(json_get(chunk->data, "cpuProfile"), "nodes"));
	err = err ?: call_tree_place(&tree);
	for (const struct part *chunk = start + 1; chunk < end && !err; chunk++) {
		struct sample_lists lists = {
			.nodes = json_get(json_get(chunk->data, "cpuProfile"), "samples"),
			.deltas = json_get(chunk->data, "timeDeltas"),
			.lines = json_get(chunk->data, "lines"),
		};

		err = wall_time_add(&reader->wall, &tree, &lists, &clock_us);
		end_us = json_double(json_get(chunk->data, "endTime"), end_us);
	}
	call_tree_free(&tree);
	thread->read_until_us = clock_us;
	return err ?: wall_time_end_thread(&reader->wall, start_us, end_us);
}

/* Reads the profile that `first` starts, whose chunks reach up to `end`. */
static int read_profile(struct reader *reader, const struct part *first, const struct part *end)
{
	struct thread *thread =
		table_get(&reader->threads, &(struct thread_id){ first->pid, first->tid });
	struct sample_key key;
	int err = thread ? make_key(reader, thread, &key) : -ENOMEM;

	if (err)
		return err;
	if (first->type == PART_START)
		return read_chunks(reader, first, end, thread, key);
	if (first->type == PART_WHOLE)
		return cpuprofile_add_thread(&reader->wall, json_get(first->data, "cpuProfile"),
					     key);
	return recording_add_note(
		reader->input->recording,
		"The trace lacks the start of a thread's profile, so that thread is left out.");
}

static int read_profiles(struct reader *reader)
{
	const struct part *first = reader->parts.items, *all_end;
	int err = 0;

	if (!reader->parts.count)
		return input_invalid(
			reader->input,
			"it is a trace without samples, which need the category disabled-by-default-v8.cpu_profiler");
	vec_sort(&reader->parts, compare_parts);
	all_end = first + reader->parts.count;
	for (const struct part *end; first < all_end && !err; first = end) {
		for (end = first + 1; end < all_end && end->type == PART_CHUNK &&
				      end->pid == first->pid && end->id == first->id;)
			end++;
		err = read_profile(reader, first, end);
	}
	return err;
}

int devtools_trace_read(struct input *input, const struct json *events)
{
	struct reader reader = { input, { input }, .threads = TABLE_OF(struct thread, id) };
	int err = 0;

	json_for_each(event, events)
		err = err ?: collect(&reader, event);
	err = err ?: read_profiles(&reader);
	vec_free(&reader.parts);
	table_free(&reader.threads);
	return wall_time_finish(&reader.wall, err);
}
