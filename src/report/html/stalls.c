/* Stalls: the longest in full, and where they are very many, the others as sums. */
#include "report/html/parts.h"
#include "report/summary.h"
#include "report/words.h"

/* The range is cut into this many steps for the sums. */
#define GROUP_STEPS 240

struct group {
	struct {
		uint32_t step, pid, is_job;
		uint32_t thread, route; /* strings */
	} key;
	const struct event *first;
	uint64_t count, duration_ns;
};

/* Spelled as in a sample, so that one filter serves both. */
struct route_name {
	char text[1024];
};

static struct route_name route_of(const struct stall *stall)
{
	struct route_name name = { "" };

	if (stall->route && *stall->route)
		snprintf(name.text, sizeof(name.text), "%s %s", stall->method ?: "", stall->route);
	return name;
}

static void write_head(struct json_writer *json, uint64_t origin, const struct event *event,
		       uint64_t duration_ns)
{
	json_write_double(json, "time", offset_ms(origin, event->time));
	json_write_double(json, "duration", to_short_ms(duration_ns));
	json_write_uint(json, "pid", event->pid);
	json_write_string(json, "thread", event->stall->thread ?: "");
	json_write_string(json, "route", route_of(event->stall).text);
	json_write_bool(json, "isJob", stall_is_job(event));
}

static void write_parts(struct json_writer *json, const struct event *event)
{
	json_begin_array(json, "parts");
	for (enum stall_cause cause = 0; cause < STALL_CAUSE_COUNT; cause++) {
		int64_t ns = event_number(event, stall_part_field(cause), FIELD_DURATION);

		if (ns <= 0)
			continue;
		json_begin_array(json, NULL);
		json_write_string(json, NULL, stall_cause_name(cause));
		json_write_string(json, NULL, cause_words(cause).text);
		json_write_double(json, NULL, to_short_ms(ns));
		json_end_array(json);
	}
	json_end_array(json);
}

static void write_stall(struct json_writer *json, const struct recording *recording,
			const struct event *event)
{
	const struct stall *stall = event->stall;

	json_begin_object(json, NULL);
	write_head(json, origin_of(recording), event, event->duration_ns);
	json_write_string(json, "cause", stall_cause_name(stall->cause));
	json_write_bool(json, "saturated", stall->saturated);
	json_write_bool(json, "unfinished",
			stall->ongoing || stall->end_unseen || stall->began_before_attach);
	json_write_string(json, "text", stall_words(&recording->stacks, event).text);
	json_write_uint(json, "stack", event->stack);
	write_parts(json, event);
	json_write_uint(json, "delayedCount", stall->delayed_count);
	json_begin_array(json, "delayed");
	for (size_t i = 0; i < stall->listed_count; i++) {
		const struct delayed_request *request = &stall->delayed[i];

		json_begin_array(json, NULL);
		json_write_string(json, NULL, route_words(request->method, request->route).text);
		json_write_double(json, NULL, to_short_ms(request->queue_ns));
		json_end_array(json);
	}
	json_end_array(json);
	json_end_object(json);
}

/* Of the stalls from the one at `first` on. */
static int write_groups(struct json_writer *json, const struct recording *recording,
			const struct stalls *stalls, size_t first)
{
	struct span range = recording_range(recording);
	uint64_t step = span_length(range) / GROUP_STEPS + 1;
	struct table groups = TABLE_OF(struct group, key);
	struct strings names;
	bool ok = true;

	strings_init(&names);
	for (size_t i = first; i < stalls->events.count && ok; i++) {
		const struct event *event = stalls->events.items[i];
		struct group wanted = { {
			.step = (MAX(event->time, range.start) - range.start) / step,
			.pid = event->pid,
			.is_job = stall_is_job(event),
			.thread = strings_intern(&names, event->stall->thread ?: ""),
			.route = strings_intern(&names, route_of(event->stall).text),
		} };
		struct group *group = table_get(&groups, &wanted.key);

		ok = group && wanted.key.thread != STRING_FAILED &&
		     wanted.key.route != STRING_FAILED;
		if (ok) {
			group->first = group->first ?: event;
			group->count++;
			group->duration_ns += event->duration_ns;
		}
	}
	json_begin_array(json, "stallGroups");
	table_for_each(const struct group, group, &groups) {
		if (!group->first)
			continue;
		json_begin_object(json, NULL);
		write_head(json, origin_of(recording), group->first, group->duration_ns);
		json_write_uint(json, "count", group->count);
		json_end_object(json);
	}
	json_end_array(json);
	strings_free(&names);
	table_free(&groups);
	return ok ? 0 : -ENOMEM;
}

/* A worker's jobs may be long and many, and must not crowd out what was trouble. */
static int compare_importance(const void *left, const void *right)
{
	const struct event *const *a = left, *const *b = right;

	return COMPARE(stall_is_job(*a), stall_is_job(*b))
		       ?: COMPARE((*b)->duration_ns, (*a)->duration_ns);
}

int html_write_stalls(struct json_writer *json, const struct recording *recording, size_t limit)
{
	struct stalls stalls;
	int err = summarize_stalls(recording, &stalls);
	size_t whole = MIN(stalls.events.count, limit);

	vec_sort(&stalls.events, compare_importance);
	json_begin_array(json, "stalls");
	for (size_t i = 0; i < whole; i++)
		write_stall(json, recording, stalls.events.items[i]);
	json_end_array(json);
	err = err ?: write_groups(json, recording, &stalls, whole);
	vec_free(&stalls.events);
	return err;
}
