#include "report/startup.h"

#include <errno.h>
#include <string.h>

#include "model/startup_event.h"

static int compare_parts(const void *left, const void *right)
{
	const struct event *const *a = left, *const *b = right;

	return COMPARE((*b)->duration_ns, (*a)->duration_ns)
		       ?: strcmp(startup_part_words(*a).text, startup_part_words(*b).text);
}

int summarize_startup(const struct recording *recording, const struct event *startup,
		      struct startup_parts *parts)
{
	*parts = (struct startup_parts){ 0 };
	vec_for_each(event, &recording->events)
		if (event->pid == startup->pid && event->time == startup->time &&
		    strcmp(event->name, STARTUP_PART_EVENT) == 0 &&
		    !vec_push(&parts->events, event))
			return -ENOMEM;
	vec_sort(&parts->events, compare_parts);
	return 0;
}

struct words startup_part_words(const struct event *part)
{
	static const struct {
		const char *part, *words;
	} meanings[] = {
		{ PART_APPLICATION, "the application's own code" },
		{ PART_LOADER, "Node's module loader" },
		{ PART_NODE, "Node itself" },
		{ PART_UNWATCHED, "a new process that was not watched yet" },
		{ PART_WAITING, "waiting (for I/O, a timer, other work or a CPU)" },
	};
	const struct field *kind = event_field(part, STARTUP_PART, FIELD_TEXT);
	const struct field *package = event_field(part, STARTUP_PACKAGE, FIELD_TEXT);

	if (package)
		return safe_words(package->text);
	array_for_each(meaning, meanings)
		if (kind && strcmp(kind->text, meaning->part) == 0)
			return words_of("%s", meaning->words);
	return words_of("code that has no name");
}

struct words startup_socket_words(const struct event *startup)
{
	int64_t port = event_number(startup, STARTUP_PORT, FIELD_INTEGER);

	return port ? words_of("port %lld", (long long)port) : words_of("a Unix socket");
}
