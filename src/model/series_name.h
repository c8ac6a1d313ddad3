/* A series by name: `SERIES(METRIC_GC_DURATION, service, "minor")`, labels in the catalog's order.
 */
#pragma once

#include "model/catalog.h"

/* Stands for the values of a label that were past a limit. */
#define OVERFLOW_LABEL "_OTHER"

struct series_name {
	enum metric_id metric;
	const char *service, *labels[METRIC_MAX_LABELS];
};

#define SERIES(metric, service, ...) (&(struct series_name){ metric, service, { __VA_ARGS__ } })

/* NULL where its metric has no such label. */
static inline const char *series_label(const struct series_name *name, const char *label)
{
	int index = metric_label_index(name->metric, label);

	return index < 0 ? NULL : name->labels[index] ?: "";
}
