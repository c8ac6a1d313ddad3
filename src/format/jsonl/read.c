#include "format/jsonl/jsonl.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "format/spelling.h"

#define MAX_SECONDS 1e9
#define MAX_PREAMBLE 1024 /* bytes of comments before the first event */

/* By the keys of its first object, also where that is laid out in a way that cannot be read. */
bool jsonl_recognises(const struct input *input)
{
	const char *object = memchr(input->bytes, '{', strnlen(input->bytes, MAX_PREAMBLE));
	size_t length = object ? MAX(strcspn(object, "\r\n"), strcspn(object, "}")) : 0;

	return object && memmem(object, length, "\"event\"", strlen("\"event\"")) &&
	       memmem(object, length, "\"duration_seconds\"", strlen("\"duration_seconds\""));
}

static const char *text_at(const struct json *object, const char *key)
{
	return json_string(json_get(object, key));
}

static uint32_t number_at(const struct json *object, const char *key)
{
	return input_uint32(json_get(object, key));
}

static uint64_t to_nanoseconds(const struct json *seconds)
{
	return llround(fmin(fmax(json_double(seconds, 0), 0), MAX_SECONDS) * SECOND);
}

static uint32_t push_frame(struct stacks *stacks, uint32_t caller, const struct json *object)
{
	struct frame frame = {
		.name = text_at(object, "function"),
		.file = text_at(object, "file"),
		.line = number_at(object, "line"),
		.function_line = number_at(object, "function_line"),
		.function_column = number_at(object, "function_column"),
		.tier = tier_named(text_at(object, "tier")),
		.inlined = json_is_true(json_get(object, "inlined")),
		.awaiting = json_is_true(json_get(object, "awaiting")),
	};

	frame.kind = frame_kind_named(text_at(object, "kind"),
				      frame.function_line ? FRAME_JS : FRAME_NATIVE);
	return stacks_push(stacks, caller, &frame);
}

static int read_stack(struct input *input, const struct json *array, uint32_t *stack)
{
	VEC(const struct json *) frames = { 0 };
	int err = input_check_depth(input, json_count(array));

	json_for_each(frame, array)
		if (!err && !vec_push(&frames, frame))
			err = -ENOMEM;
	while (!err && frames.count)
		*stack =
			push_frame(&input->recording->stacks, *stack, frames.items[--frames.count]);
	vec_free(&frames);
	return err;
}

static bool is_among(const char *name, const char *const *names)
{
	while (*names && strcmp(name, *names) != 0)
		names++;
	return *names;
}

static bool is_own_field(const char *name, bool is_stall)
{
	static const char *const common[] = {
		"time", "event", "service", "pid", "tid", "duration_seconds", NULL,
	};
	static const char *const of_stalls[] = {
		"id",	  "cause",  "ongoing", "began_before_attach", "end_unseen", "saturated",
		"thread", "method", "route",   "delayed_count",	      NULL,
	};

	return !is_among(name, common) && !(is_stall && is_among(name, of_stalls));
}

static uint32_t read_fields(const struct json *object, bool is_stall, struct field *fields)
{
	uint32_t count = 0;

	for (const struct json *key = NULL;
	     count < MAX_EVENT_FIELDS && (key = json_next(object, key));) {
		const struct json *value = key + 1;

		if (!is_own_field(key->text, is_stall))
			continue;
		if (value->type == JSON_STRING)
			fields[count++] = TEXT_FIELD(key->text, value->text);
		else if (value->type == JSON_BOOLEAN)
			fields[count++] = BOOLEAN_FIELD(key->text, json_is_true(value));
		else if (value->type == JSON_NUMBER && text_ends_with(key->text, "_seconds"))
			fields[count++] = DURATION_FIELD(key->text, to_nanoseconds(value));
		else if (value->type == JSON_NUMBER)
			fields[count++] = INTEGER_FIELD(key->text, json_int(value, 0));
	}
	return count;
}

/* The caller frees `stall->delayed`. */
static int read_stall(struct input *input, const struct json *object, struct stall *stall)
{
	const struct json *list = json_get(object, "delayed");
	const char *cause = text_at(object, "cause"), *thread = text_at(object, "thread");
	struct delayed_request *delayed = calloc(json_count(list) + 1, sizeof(*delayed));

	*stall = (struct stall){
		.id = json_int(json_get(object, "id"), 0),
		.ongoing = json_is_true(json_get(object, "ongoing")),
		.began_before_attach = json_is_true(json_get(object, "began_before_attach")),
		.end_unseen = json_is_true(json_get(object, "end_unseen")),
		.saturated = json_is_true(json_get(object, "saturated")),
		.thread = thread ? thread : "",
		.method = text_at(object, "method"),
		.route = text_at(object, "route"),
		.delayed_count = number_at(object, "delayed_count"),
		.delayed = delayed,
	};
	if (!delayed)
		return -ENOMEM;
	json_for_each(request, list) {
		const char *method = text_at(request, "method"), *route = text_at(request, "route");

		delayed[stall->listed_count++] = (struct delayed_request){
			method ? method : "", route ? route : "",
			to_nanoseconds(json_get(request, "queue_seconds"))
		};
	}
	for (; cause && stall->cause < STALL_CAUSE_COUNT; stall->cause++)
		if (strcmp(cause, stall_cause_name(stall->cause)) == 0)
			return 0;
	return input_invalid(input, "the stall has no known \"cause\"");
}

static int check_numbers(struct input *input, const struct json *object)
{
	const struct json *frames = json_get(object, "stack"),
			  *delayed = json_get(object, "delayed");
	int err = input_check_numbers(input, object,
				      KEYS("pid", "tid", "duration_seconds", "delayed_count"));

	json_for_each(frame, frames)
		if (!err)
			err = input_check_numbers(input, frame, KEYS("line", "function_line"));
	json_for_each(request, delayed)
		if (!err)
			err = input_check_numbers(input, request, KEYS("queue_seconds"));
	return err;
}

static int read_event(struct input *input, const struct json *object)
{
	const char *time = text_at(object, "time");
	struct field fields[MAX_EVENT_FIELDS];
	struct stall stall = { 0 };
	struct event event = {
		.name = text_at(object, "event"),
		.duration_ns = to_nanoseconds(json_get(object, "duration_seconds")),
		.pid = number_at(object, "pid"),
		.tid = number_at(object, "tid"),
		.fields = fields,
	};
	int err;

	if (!event.name || !time || !timestamp_parse(time, &event.time))
		return input_invalid(input, "it needs an \"event\", and a \"time\" in RFC 3339");
	event.stall = strcmp(event.name, "stall") == 0 ? &stall : NULL;
	event.field_count = read_fields(object, event.stall, fields);
	err = check_numbers(input, object);
	if (!err)
		err = read_stack(input, json_get(object, "stack"), &event.stack);
	if (!err && event.stall)
		err = read_stall(input, object, &stall);
	if (!err && event.pid)
		err = input_add_process(input,
					&(struct process){ event.pid, text_at(object, "service") });
	if (!err)
		err = recording_add_event(input->recording, &event);
	if (!err)
		input_cover(input, event.time, event.time + event.duration_ns);
	free((void *)stall.delayed);
	return err;
}

int jsonl_read_event(char *line, struct recording *recording, struct error *error)
{
	struct json *object;
	int err = json_parse(line, strlen(line), &object, error);

	if (!err)
		err = read_event(&(struct input){ line, .recording = recording, .error = error },
				 object);
	free(object);
	return err;
}

int jsonl_read(struct input *input)
{
	for (char *line; (line = input_next_line(input));) {
		int err;

		if (*line == '#' || text_starts_with(line, "//"))
			continue;
		if (*line != '{' || !line[1])
			return input_invalid(
				input,
				"line %zu is not one whole event, as each line of .jsonl is and as jq -c writes them",
				input->line_number);
		err = jsonl_read_event(line, input->recording, input->error);
		if (err == -ENOMEM)
			return err;
		if (err)
			return fail(input->error, err, "on line %zu, %s", input->line_number,
				    input->error->message);
	}
	return 0;
}
