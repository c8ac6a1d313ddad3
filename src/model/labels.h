/* Going through the series of one metric, and whose they are. */
#pragma once

#include <stdlib.h>

#include "model/metrics.h"

/* 0 where it is not of a process. */
static inline uint32_t series_pid(const struct series_name *name)
{
	return strtoul(series_label(name, LABEL_PID) ?: "", NULL, 10);
}

static inline bool series_is_held(const struct series_name *name)
{
	return *(series_label(name, LABEL_HELD) ?: "");
}

/* A filter for the series of a metric that has LABEL_HELD, without those that are held. */
static inline struct series_name not_held(enum metric_id metric)
{
	struct series_name filter = { metric };

	filter.labels[metric_label_index(metric, LABEL_HELD)] = "";
	return filter;
}

#define for_each_series_of(wanted, each, metrics)                                                  \
	table_for_each(const struct series, each, &(metrics)->series)                              \
		if ((each)->key.metric == (wanted))
