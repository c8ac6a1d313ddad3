/* A process's census for people and for programs. With `before`, they tell what grew since. */
#pragma once

#include <stdio.h>

#include "model/process_census.h"
#include "model/recording.h"

struct heap_report {
	struct process process;
	const struct process_census *before, *now;
};

/* Both return 0 or -ENOMEM. The stream's errors stick. */
int heap_report_print(FILE *out, const struct heap_report *report);
int heap_report_write_json(FILE *out, const struct heap_report *report);
