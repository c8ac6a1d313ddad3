#include "family/event_set.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

#define EVENT_TYPE(ID, ...) [EVENT_##ID] = { __VA_ARGS__ },
const struct event_type event_types[EVENT_COUNT] = { EVENT_TYPES(EVENT_TYPE) };

static struct chosen_event *append(struct event_set *set, enum event_id id, const char *text)
{
	struct chosen_event *event = &set->events[set->count];

	*event = (struct chosen_event){ .id = id,
					.config = { .slot = set->count++, .enabled = true } };
	text_copy(event->text, sizeof(event->text), text);
	return event;
}

void event_set_default(struct event_set *set)
{
	set->count = 0;
	set->is_default = true;
	for (enum event_id id = 0; id < EVENT_COUNT; id++)
		if (event_types[id].by_default)
			append(set, id, event_types[id].name);
}

static int refuse_unknown(const char *name, struct error *error)
{
	error_describe(error, "there is no event '%s'. Choose from", name);
	for (enum event_id id = 0; error && id < EVENT_COUNT; id++)
		error_describe(error, "%s %s%s%s%c", error->message, event_types[id].name,
			       event_types[id].argument ? ":" : "", event_types[id].argument ?: "",
			       id + 1 < EVENT_COUNT ? ',' : '.');
	return -EINVAL;
}

static int add_named(struct event_set *set, char *text, struct error *error)
{
	size_t name_length = strcspn(text, ":");
	const struct event_type *type = NULL;

	array_for_each(known, event_types)
		if (strlen(known->name) == name_length &&
		    !strncasecmp(text, known->name, name_length))
			type = known;
	if (!type || (!type->argument && text[name_length]))
		return refuse_unknown(text, error);
	if (type->argument && (!text[name_length] || !text[name_length + 1]))
		return fail(error, -EINVAL, "'%s' does not say which. Write %s:%s.", text,
			    type->name, type->argument);
	memcpy(text, type->name, name_length);

	for (size_t slot = 0; slot < set->count; slot++) {
		if (strcmp(set->events[slot].text, text) == 0) {
			set->events[slot].was_named = true;
			set->events[slot].is_implied = false;
			return 0;
		}
	}
	if (set->count == MAX_SLOTS)
		return fail(
			error, -E2BIG,
			"too many events: the limit is %d. One pattern can match several functions.",
			MAX_SLOTS);
	append(set, type - event_types, text)->was_named = true;
	return 0;
}

/* A comma within brackets belongs to a C++ name or a pattern. */
static size_t item_length(const char *text)
{
	size_t length = 0;

	for (int depth = 0; text[length] && (text[length] != ',' || depth > 0); length++)
		depth += !!strchr("<([", text[length]) - !!strchr(">)]", text[length]);
	return length;
}

int event_set_parse(struct event_set *set, const char *text, struct error *error)
{
	bool named_any = false;

	if (set->is_default && text[strspn(text, " \t")] != '+')
		set->count = 0;
	set->is_default = false;

	while (*(text += strspn(text, ", \t+"))) {
		size_t length = item_length(text), trimmed = length;
		char item[MAX_EVENT_TEXT];
		int err;

		while (strchr(" \t", text[trimmed - 1]))
			trimmed--;
		if (trimmed >= sizeof(item))
			return fail(
				error, -E2BIG,
				"an event's name is longer than the limit of %zu bytes. Shorten it with a *.",
				sizeof(item) - 1);
		text_copy(item, trimmed + 1, text);
		err = add_named(set, item, error);
		if (err)
			return err;
		named_any = true;
		text += length;
	}
	event_set_imply(set, EVENT_HTTP_SERVER, EVENT_AWAIT);
	return named_any ? 0 : refuse_unknown("", error);
}

void event_set_imply(struct event_set *set, enum event_id id, enum event_id by)
{
	if (event_set_find(set, by) && !event_set_find(set, id) && set->count < MAX_SLOTS)
		append(set, id, event_types[id].name)->is_implied = true;
}

void event_set_imply_awaits(struct event_set *set)
{
	event_set_imply(set, EVENT_AWAIT, EVENT_HTTP_SERVER);
	event_set_imply(set, EVENT_AWAIT, EVENT_DB);
	event_set_imply(set, EVENT_HTTP_SERVER, EVENT_AWAIT);
}

const struct chosen_event *event_set_find(const struct event_set *set, enum event_id id)
{
	for (size_t slot = 0; slot < set->count; slot++)
		if (set->events[slot].id == id)
			return &set->events[slot];
	return NULL;
}

const char *chosen_event_argument(const struct chosen_event *event)
{
	const char *colon = strchr(event->text, ':');

	return colon ? colon + 1 : "";
}
