/* The values of the catalog's metrics, by service and labels, and how they moved over time. */
#pragma once

#include "base/strings.h"
#include "base/table.h"
#include "model/catalog.h"
#include "model/histogram.h"
#include "model/timeline.h"

/* The service under which nodeprof counts the drops that belong to no target. */
#define OWN_SERVICE "nodeprof"

/* Past this many series, labels become OVERFLOW_LABEL, and nodeprof_dropped_total counts it. */
#define MAX_SERIES 10000
#define OVERFLOW_LABEL "_OTHER"

struct series_key {
	uint32_t metric;			     /* enum metric_id */
	uint32_t service, labels[METRIC_MAX_LABELS]; /* strings */
};

struct series {
	struct series_key key;
	double value; /* of a counter or a gauge */
	struct histogram *histogram;
};

/* A series by name: `SERIES(METRIC_GC_DURATION, service, "minor")`, labels in the catalog's order.
 */
struct series_name {
	enum metric_id metric;
	const char *service, *labels[METRIC_MAX_LABELS];
};

#define SERIES(metric, service, ...) (&(struct series_name){ metric, service, { __VA_ARGS__ } })

struct metrics {
	struct strings strings;
	struct table series;	  /* of struct series */
	struct timeline timeline; /* off unless its step is set */
	uint64_t now;		  /* Unix time that updates get in the timeline */
};

void metrics_init(struct metrics *metrics);
void metrics_free(struct metrics *metrics);

/* These return 0 or -ENOMEM. Adding 0, or observing nothing, makes the series exist. */
int metrics_add(struct metrics *metrics, const struct series_name *name, double amount);
int metrics_set(struct metrics *metrics, const struct series_name *name, double value);
int metrics_observe(struct metrics *metrics, const struct series_name *name,
		    const struct observations *observations);

/* Sums counters and histograms, and takes the readings of `from`, which is the later one. */
int metrics_merge(struct metrics *into, const struct metrics *from);
/* Keeps the series for which `keep` is true, and frees the others with their labels. */
int metrics_retain(struct metrics *metrics,
		   bool (*keep)(const struct series_name *name, void *context), void *context);

struct series_name metrics_name(const struct metrics *metrics, const struct series *series);

/* Over the series that match `filter`, in which a NULL service or label matches any. */
bool metrics_has(const struct metrics *metrics, const struct series_name *filter);
double metrics_sum(const struct metrics *metrics, const struct series_name *filter);
void metrics_sum_histograms(const struct metrics *metrics, const struct series_name *filter,
			    struct histogram *sum);
