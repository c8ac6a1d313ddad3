/* What the live page shows as the present, as page/views/processes.js describes it. */
#include <stdlib.h>

#include "report/html/html.h"

static void write_processes(struct json_writer *json, const struct metrics *totals)
{
	json_begin_array(json, "processes");
	table_for_each(const struct series, series, &totals->series) {
		if (series->key.metric != METRIC_TARGET_UP)
			continue;

		struct series_name name = metrics_name(totals, series);

		json_begin_object(json, NULL);
		json_write_uint(json, "pid", strtoul(name.labels[0], NULL, 10));
		json_write_string(json, "service", name.service);
		json_write_bool(json, "isUp", series->value > 0);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_loops(struct json_writer *json, const struct metrics *totals)
{
	json_begin_array(json, "loops");
	table_for_each(const struct series, series, &totals->series) {
		if (series->key.metric != METRIC_LOOP_BLOCKED)
			continue;

		struct series_name name = metrics_name(totals, series);

		json_begin_object(json, NULL);
		json_write_uint(json, "pid", strtoul(name.labels[0], NULL, 10));
		json_write_string(json, "thread", name.labels[1]);
		json_write_double(json, "blocked", series->value * 1000);
		json_end_object(json);
	}
	json_end_array(json);
}

void html_write_running(struct json_writer *json, const struct metrics *totals)
{
	json_begin_object(json, "running");
	write_processes(json, totals);
	write_loops(json, totals);
	json_end_object(json);
}
