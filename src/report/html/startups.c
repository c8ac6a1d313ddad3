/* Each command's time until it listened, by package. */
#include <string.h>

#include "model/startup_event.h"
#include "report/html/parts.h"
#include "report/startup.h"

static int write_startup(struct json_writer *json, const struct recording *recording,
			 const struct event *startup)
{
	struct startup_parts parts;
	int err = summarize_startup(recording, startup, &parts);

	json_begin_object(json, NULL);
	json_write_uint(json, "pid", startup->pid);
	json_write_double(json, "time", offset_ms(origin_of(recording), startup->time));
	json_write_double(json, "duration", to_short_ms(startup->duration_ns));
	json_begin_array(json, "parts");
	vec_for_each(part, &parts.events) {
		json_begin_object(json, NULL);
		json_write_string(json, "name", startup_part_words(*part).text);
		json_write_bool(json, "isPackage", event_field(*part, STARTUP_PACKAGE, FIELD_TEXT));
		json_write_double(json, "duration", to_short_ms((*part)->duration_ns));
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
	vec_free(&parts.events);
	return err;
}

int html_write_startups(struct json_writer *json, const struct recording *recording)
{
	int err = 0;

	json_begin_array(json, "startups");
	vec_for_each(event, &recording->events)
		if (!err && strcmp(event->name, STARTUP_EVENT) == 0)
			err = write_startup(json, recording, event);
	json_end_array(json);
	return err;
}
