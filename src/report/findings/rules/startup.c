/* How long a command took until it listened. */
#include <string.h>

#include "model/startup_event.h"
#include "report/findings/rules/rules.h"

void judge_startup(const struct inquiry *inquiry)
{
	vec_for_each(event, &inquiry->recording->events)
		if (strcmp(event->name, STARTUP_EVENT) == 0)
			findings_add(inquiry->findings,
				     &(struct finding){ RULE_STARTUP, SEVERITY_NOTICE, 1,
							subject_of_process(inquiry, event->pid),
							.total_ns = event->duration_ns,
							.profile = "cpu", .event = event });
}
