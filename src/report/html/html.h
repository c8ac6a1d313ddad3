/* The whole report as one web page, whose sources are in page/. */
#pragma once

#include "base/json_writer.h"
#include "format/format.h"

/* Offline: the page with its data inside. */
int html_write(FILE *out, const struct recording *recording, const struct write_options *options,
	       struct error *error);

/* Live: the page alone, which fetches what html_write_data() writes from the service. */
void html_write_live_page(FILE *out);
int html_write_data(FILE *out, const struct recording *recording, struct error *error);
/* Under "running": the processes in the service's totals, and how long each loop has been stuck. */
void html_write_running(struct json_writer *json, const struct metrics *totals);
