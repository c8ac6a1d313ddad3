/* Events as JSON, one object to a line. */
#pragma once

#include "base/json_writer.h"
#include "format/format.h"

/* One line. `event->stack` is in `stacks`; `service` may be NULL. Errors of `out` stick. */
void jsonl_write_event(FILE *out, const struct stacks *stacks, const struct event *event,
		       const char *service);

int jsonl_write(FILE *out, const struct recording *recording, const struct write_options *options,
		struct error *error);

/* Adds the event of one line, which is changed. The message of a failure is a clause. */
int jsonl_read_event(char *line, struct recording *recording, struct error *error);

int jsonl_read(struct input *input);
bool jsonl_recognises(const struct input *input);

/* Parts of an event, as members of the object that is open. */
void jsonl_write_fields(struct json_writer *json, const struct event *event);
void jsonl_write_stack(struct json_writer *json, const struct stacks *stacks, uint32_t stack);
