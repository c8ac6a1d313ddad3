/* Going through the series of one metric, and whose they are. */
#pragma once

#include <stdlib.h>

#include "model/metrics.h"

/* 0 where it is not of a process. */
static inline uint32_t series_pid(const struct series_name *name)
{
	return strtoul(series_label(name, LABEL_PID) ?: "", NULL, 10);
}

#define for_each_series_of(wanted, each, metrics)                                                  \
	table_for_each(const struct series, each, &(metrics)->series)                              \
		if ((each)->key.metric == (wanted))
