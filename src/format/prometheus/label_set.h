/* The labels of one series, the same in both of Prometheus's formats. */
#pragma once

#include "format/format.h"

#define POD_LABEL_COUNT 4
#define MAX_SERIES_LABELS (1 + POD_LABEL_COUNT + METRIC_MAX_LABELS)
#define MAX_LABEL_SIZE 2048 /* a longer value is cut */

struct label_set {
	size_t count; /* at least 1, for `service` */
	const char *names[MAX_SERIES_LABELS];
	char values[MAX_SERIES_LABELS][MAX_LABEL_SIZE]; /* as text_escape() gives them */
};

void label_set_fill(struct label_set *set, const struct series_name *name,
		    const struct write_options *options);
