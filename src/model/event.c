#include "model/event.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/strings.h"
#include "base/text.h"

static const struct {
	const char *name, *part_field;
} causes[STALL_CAUSE_COUNT] = {
	[STALL_CPU] = { "cpu", "cpu_seconds" },
	[STALL_GC] = { "gc", "gc_seconds" },
	[STALL_BLOCKED] = { "blocked", "blocked_seconds" },
	[STALL_STARVED] = { "starved", "starved_seconds" },
	[STALL_STOPPED] = { "stopped", "stopped_seconds" },
};

const char *stall_cause_name(enum stall_cause cause)
{
	return causes[cause].name;
}

const char *stall_part_field(enum stall_cause cause)
{
	return causes[cause].part_field;
}

const struct field *event_field(const struct event *event, const char *name, enum field_type type)
{
	for (uint32_t i = 0; i < event->field_count; i++)
		if (event->fields[i].type == type && strcmp(event->fields[i].name, name) == 0)
			return &event->fields[i];
	return NULL;
}

int64_t event_number(const struct event *event, const char *name, enum field_type type)
{
	const struct field *field = event_field(event, name, type);

	return field ? field->number : 0;
}

bool stall_is_job(const struct event *event)
{
	const struct stall *stall = event->stall;

	return stall->thread && text_starts_with(stall->thread, "worker-") &&
	       !stall->delayed_count && !(stall->route && *stall->route) &&
	       !event_number(event, STALL_SERVES, FIELD_BOOLEAN);
}

enum exit_reason exit_reason_of(const struct event *event)
{
	const struct field *signal = event_field(event, "signal", FIELD_TEXT);

	if (event_number(event, "out_of_memory", FIELD_BOOLEAN))
		return EXIT_REASON_OUT_OF_MEMORY;
	if (!signal)
		return event_number(event, "status", FIELD_INTEGER) ? EXIT_REASON_ERROR
								    : EXIT_REASON_OK;
	return strcmp(signal->text, "SIGTERM") == 0 || strcmp(signal->text, "SIGINT") == 0
		       ? EXIT_REASON_TERMINATED
		       : EXIT_REASON_SIGNAL;
}

const char *exit_reason_name(enum exit_reason reason)
{
	static const char *const names[EXIT_REASON_COUNT] = {
		[EXIT_REASON_OK] = "ok",
		[EXIT_REASON_TERMINATED] = "terminated",
		[EXIT_REASON_ERROR] = "error",
		[EXIT_REASON_SIGNAL] = "signal",
		[EXIT_REASON_OUT_OF_MEMORY] = "out_of_memory",
	};

	return names[reason];
}

/* Points `*text` at an interned copy. NULL stays NULL. */
static bool keep(struct strings *strings, const char **text)
{
	uint32_t id = strings_intern(strings, *text);

	if (*text && id != STRING_FAILED)
		*text = strings_text(strings, id);
	return id != STRING_FAILED;
}

static bool copy_fields(struct event *copy, const struct event *event, struct strings *strings)
{
	struct field *fields = calloc(event->field_count, sizeof(*fields));
	bool ok = fields;

	copy->fields = fields;
	for (size_t i = 0; ok && i < event->field_count; i++) {
		fields[i] = event->fields[i];
		ok = keep(strings, &fields[i].name) &&
		     (fields[i].type != FIELD_TEXT || keep(strings, &fields[i].text));
	}
	return ok;
}

static bool copy_stall(struct event *copy, const struct stall *original, struct strings *strings)
{
	struct stall *stall =
		malloc(sizeof(*stall) + original->listed_count * sizeof(*original->delayed));
	struct delayed_request *delayed;
	bool ok;

	if (!stall)
		return false;
	copy->stall = stall;
	*stall = *original;
	stall->delayed = delayed = (struct delayed_request *)(stall + 1);
	ok = keep(strings, &stall->thread) && keep(strings, &stall->method) &&
	     keep(strings, &stall->route);
	for (size_t i = 0; ok && i < stall->listed_count; i++) {
		delayed[i] = original->delayed[i];
		ok = keep(strings, &delayed[i].method) && keep(strings, &delayed[i].route);
	}
	return ok;
}

int event_copy(struct event *copy, const struct event *event, struct strings *strings)
{
	*copy = *event;
	copy->fields = NULL;
	copy->stall = NULL;
	if (keep(strings, &copy->name) &&
	    (!event->field_count || copy_fields(copy, event, strings)) &&
	    (!event->stall || copy_stall(copy, event->stall, strings)))
		return 0;
	event_free(copy);
	return -ENOMEM;
}

void event_free(struct event *event)
{
	free((void *)event->fields);
	free((void *)event->stall);
	event->fields = NULL;
	event->stall = NULL;
}
