#include "format/jsonl/jsonl.h"

#include "base/clock.h"
#include "base/json_writer.h"
#include "format/spelling.h"

void jsonl_write_stack(struct json_writer *json, const struct stacks *stacks, uint32_t stack)
{
	json_begin_array(json, "stack");
	for (; stack != STACK_EMPTY; stack = stacks_node(stacks, stack)->caller) {
		struct frame frame = stacks_frame(stacks, stack);

		json_begin_object(json, NULL);
		json_write_string(json, "function", frame.name);
		json_write_string_if_any(json, "file", frame.file);
		json_write_uint_if_any(json, "line", frame.line);
		json_write_uint_if_any(json, "function_line", frame.function_line);
		json_write_uint_if_any(json, "function_column", frame.function_column);
		json_write_string(json, "kind", frame_kind_name(frame.kind));
		json_write_string_if_any(json, "tier", tier_name(frame.tier));
		json_write_flag_if_set(json, "inlined", frame.inlined);
		json_write_flag_if_set(json, "awaiting", frame.awaiting);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_field(struct json_writer *json, const struct field *field)
{
	switch (field->type) {
	case FIELD_TEXT:
		json_write_string(json, field->name, field->text);
		break;
	case FIELD_INTEGER:
		json_write_int(json, field->name, field->number);
		break;
	case FIELD_DURATION:
		json_write_seconds(json, field->name, MAX(field->number, 0));
		break;
	case FIELD_BOOLEAN:
		json_write_bool(json, field->name, field->number);
		break;
	}
}

void jsonl_write_fields(struct json_writer *json, const struct event *event)
{
	for (size_t i = 0; i < event->field_count; i++)
		write_field(json, &event->fields[i]);
}

static void write_stall(struct json_writer *json, const struct stall *stall)
{
	json_write_uint(json, "id", stall->id);
	json_write_string(json, "cause", stall_cause_name(stall->cause));
	json_write_flag_if_set(json, "ongoing", stall->ongoing);
	json_write_flag_if_set(json, "began_before_attach", stall->began_before_attach);
	json_write_flag_if_set(json, "end_unseen", stall->end_unseen);
	json_write_flag_if_set(json, "saturated", stall->saturated);
	json_write_string_if_any(json, "thread", stall->thread);
	json_write_string_if_any(json, "method", stall->method);
	json_write_string_if_any(json, "route", stall->route);
	json_write_uint(json, "delayed_count", stall->delayed_count);
	json_begin_array(json, "delayed");
	for (size_t i = 0; i < stall->listed_count; i++) {
		json_begin_object(json, NULL);
		json_write_string_if_any(json, "method", stall->delayed[i].method);
		json_write_string_if_any(json, "route", stall->delayed[i].route);
		json_write_seconds(json, "queue_seconds", stall->delayed[i].queue_ns);
		json_end_object(json);
	}
	json_end_array(json);
}

void jsonl_write_event(FILE *out, const struct stacks *stacks, const struct event *event,
		       const char *service)
{
	struct json_writer json = { .out = out };

	json_begin_object(&json, NULL);
	json_write_string(&json, "time", timestamp_text(event->time).text);
	json_write_string(&json, "event", event->name);
	json_write_string_if_any(&json, "service", service);
	json_write_uint(&json, "pid", event->pid);
	json_write_uint(&json, "tid", event->tid);
	json_write_seconds(&json, "duration_seconds", event->duration_ns);
	jsonl_write_fields(&json, event);
	if (event->stall)
		write_stall(&json, event->stall);
	if (event->stack != STACK_EMPTY)
		jsonl_write_stack(&json, stacks, event->stack);
	json_end_object(&json);
	putc('\n', out);
}

int jsonl_write(FILE *out, const struct recording *recording, const struct write_options *options,
		struct error *error)
{
	(void)options;
	(void)error;
	vec_for_each(event, &recording->events) {
		const struct process *process = recording_find_process(recording, event->pid);

		jsonl_write_event(out, &recording->stacks, event,
				  process ? process->service : NULL);
	}
	return 0;
}
