/*
 * An isolate log, after `node --prof-process --preprocess` has turned its addresses into indexes of
 * "code". Ticks are counted, as that tool counts them: under --prof, Node takes none while its
 * event loop waits, so the time until the next tick is no weight.
 */
#include <stdio.h>
#include <string.h>

#include "format/v8_profile/readers.h"
#include "model/code_name.h"

/* From v8::StateTag. */
#define STATE_GC 1
#define STATE_IDLE 8

struct code {
	const struct json *object;
	uint32_t location; /* plus one, once a tick has needed it */
};

struct reader {
	struct input *input;
	VEC(struct code) codes;
	VEC(uint32_t) locations; /* of one tick, innermost first */
	uint64_t idle_count;
};

/* What a perf map has before the name of such code. */
static const char *name_prefix(const char *type, const char *kind)
{
	static const char *const prefixes[][2] = {
		{ "Unopt", "JS:~" },	   { "Sparkplug", "JS:^" },
		{ "Baseline", "JS:^" },	   { "Maglev", "JS:+" },
		{ "Opt", "JS:*" },	   { "RegExp", "RegExp:" },
		{ "Builtin", "Builtin:" }, { "BytecodeHandler", "BytecodeHandler:" },
	};

	array_for_each(prefix, prefixes)
		if (strcmp(kind, (*prefix)[0]) == 0)
			return (*prefix)[1];
	return strcmp(type, "JS") == 0 ? "JS:" : "";
}

static uint32_t location_of(struct stacks *stacks, struct code *code)
{
	char name[MAX_CODE_NAME], storage[MAX_CODE_NAME];
	struct frame frame;

	if (code->location)
		return code->location - 1;
	snprintf(name, sizeof(name), "%s%s",
		 name_prefix(json_string(json_get(code->object, "type")) ?: "",
			     json_string(json_get(code->object, "kind")) ?: ""),
		 json_string(json_get(code->object, "name")) ?: NAME_UNKNOWN);
	code_name_parse(name, &frame, storage);
	code->location = stacks_add_location(stacks, &frame) + 1;
	return code->location - 1;
}

/* A stack is pairs of an index and an offset. Outer frames of no known code are skipped. */
static int read_locations(struct reader *reader, const struct json *stack)
{
	static const struct frame unknown = { NAME_UNKNOWN, .kind = FRAME_UNNAMED };
	struct stacks *stacks = &reader->input->recording->stacks;
	size_t position = 0;

	reader->locations.count = 0;
	json_for_each(item, stack) {
		int64_t index = json_int(item, INT64_MAX);

		if (position++ % 2 || (index < 0 && reader->locations.count))
			continue;
		if (index >= (int64_t)reader->codes.count)
			return input_invalid(reader->input,
					     "it lacks the code that is named at byte %td",
					     item->text - reader->input->bytes);
		if (!vec_push(&reader->locations,
			      index < 0 ? stacks_add_location(stacks, &unknown)
					: location_of(stacks, &reader->codes.items[index])))
			return -ENOMEM;
	}
	return input_check_depth(reader->input, reader->locations.count);
}

static int read_tick(struct reader *reader, const struct json *tick)
{
	struct stacks *stacks = &reader->input->recording->stacks;
	int64_t state = json_int(json_get(tick, "vm"), 0);
	struct sample_key key = { 0 };
	int err;

	if (state == STATE_IDLE) {
		reader->idle_count++;
		return 0;
	}
	err = read_locations(reader, json_get(tick, "s"));
	if (err)
		return err;
	if (state == STATE_GC)
		key.stack =
			stacks_push(stacks, key.stack, &(struct frame){ "(garbage collector)" });
	for (size_t i = reader->locations.count; i--;)
		key.stack = stacks_push_location(stacks, key.stack, reader->locations.items[i]);
	err = input_add_sample(reader->input, &key, 1);
	return MIN(err, 0);
}

int tick_log_read(struct input *input, const struct json *root)
{
	const struct json *codes = json_get(root, "code"), *ticks = json_get(root, "ticks");
	struct reader reader = { input };
	int err = recording_add_profile(input->recording,
					&(struct profile){ WALL_EVENT, UNIT_SAMPLES });

	json_for_each(object, codes)
		if (!err && !vec_push(&reader.codes, (struct code){ object }))
			err = -ENOMEM;
	json_for_each(tick, ticks)
		err = err ?: read_tick(&reader, tick);
	vec_free(&reader.codes);
	vec_free(&reader.locations);
	return err ?: input_note_idle(input, 0, reader.idle_count);
}
