/* The report's table of where a command's start-up went. */
#include <string.h>

#include "base/clock.h"
#include "model/startup_event.h"
#include "report/startup.h"
#include "report/terminal/parts.h"

#define MAX_ROWS 15

static void write_row(const struct report *report, const struct event *startup, uint64_t ns,
		      struct words what)
{
	fprintf(report->out, "  %5.1f%%  %7s  %s\n", 100 * share_of(ns, startup->duration_ns),
		duration_text(ns).text, what.text);
}

static int write_startup(const struct report *report, const struct event *startup)
{
	struct startup_parts parts;
	int err = summarize_startup(report->recording, startup, &parts);
	uint64_t rest = 0;

	if (!err && parts.events.count)
		report_heading(
			report, "Start-up by package",
			words_of("%s until it listened", duration_text(startup->duration_ns).text)
				.text);
	for (size_t i = 0; !err && i < parts.events.count; i++) {
		const struct event *part = parts.events.items[i];

		if (i < MAX_ROWS)
			write_row(report, startup, part->duration_ns, startup_part_words(part));
		else
			rest += part->duration_ns;
	}
	if (rest)
		write_row(report, startup, rest,
			  plural_words(parts.events.count - MAX_ROWS, "other"));
	vec_free(&parts.events);
	return err;
}

int report_startup(const struct report *report)
{
	int err = 0;

	vec_for_each(event, &report->recording->events)
		if (!err && strcmp(event->name, STARTUP_EVENT) == 0)
			err = write_startup(report, event);
	return err;
}
