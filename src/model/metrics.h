/* The values of the catalog's metrics, by service and labels, and how they moved over time. */
#pragma once

#include "base/strings.h"
#include "base/table.h"
#include "model/histogram.h"
#include "model/series_budget.h"
#include "model/timeline.h"

/* The service under which nodeprof counts the drops that belong to no target. */
#define OWN_SERVICE "nodeprof"

/*
 * Series that name a process are kept for this many that have ended, and up to twice as many. Past
 * that, those of the processes that used the least CPU time go, and nodeprof_dropped_total counts
 * them. What these added to their service's series stays.
 */
#define ENDED_PROCESSES_KEPT 2048

struct series_key {
	uint32_t metric;			     /* enum metric_id */
	uint32_t service, labels[METRIC_MAX_LABELS]; /* strings */
};

struct series {
	struct series_key key;
	double value; /* of a counter or a gauge */
	struct histogram *histogram;
};

struct metrics {
	struct strings strings;
	struct table series;	  /* of struct series */
	struct timeline timeline; /* off unless its step is set */
	uint64_t now;		  /* Unix time that updates get in the timeline */

	bool is_unlimited; /* for what was limited when it was measured: every new series is made */
	bool is_public;	   /* private series are left out of what is added to it */
	struct series_budget budget;
	uint32_t process_count, processes_after_trim;
	struct table route_folds; /* for metrics_merge() to pass on */
};

void metrics_init(struct metrics *metrics);
/* With other limits than a recording's. `limits` is borrowed. */
void metrics_init_within(struct metrics *metrics, const struct series_limits *limits);
void metrics_free(struct metrics *metrics);

/*
 * Finds the series, or makes it or the one that it is summed under. NULL when memory ran out.
 * Indexes hold until series are removed: by a function that says so, or by metrics_set() or
 * metrics_merge() past ENDED_PROCESSES_KEPT.
 */
struct series *metrics_series(struct metrics *metrics, const struct series_name *name);

/* These return 0 or -ENOMEM. Adding 0, or observing nothing, makes the series exist. */
int metrics_add(struct metrics *metrics, const struct series_name *name, double amount);
int metrics_set(struct metrics *metrics, const struct series_name *name, double value);
int metrics_observe(struct metrics *metrics, const struct series_name *name,
		    const struct observations *observations);

/*
 * Sums counters and histograms, and takes the readings of `from`, which is the later one. Routes
 * that were folded in `from` are first folded in `into`.
 */
int metrics_merge(struct metrics *into, const struct metrics *from);
/* Keeps the series for which `keep` is true, and frees the others with their labels. */
int metrics_retain(struct metrics *metrics,
		   bool (*keep)(const struct series_name *name, void *context), void *context);

struct route_fold {
	const char *from, *to; /* "/tags/red", "/tags/:id" */
};

/* Sums the series of each route `from` of that service under `to`, and removes them. */
int metrics_fold_routes(struct metrics *metrics, const char *service,
			const struct route_fold *folds, size_t count);

/* The two halves of metrics_merge(). The second removes no series. */
int metrics_fold_like(struct metrics *into, const struct metrics *from);
int metrics_add_all(struct metrics *into, const struct metrics *from);

/* NULL where there is none of just that name. */
const struct series *metrics_find(const struct metrics *metrics, const struct series_name *name);
struct series_name metrics_name(const struct metrics *metrics, const struct series *series);

/* Over the series that match `filter`, in which a NULL service or label matches any. */
bool metrics_has(const struct metrics *metrics, const struct series_name *filter);
double metrics_sum(const struct metrics *metrics, const struct series_name *filter);
void metrics_sum_histograms(const struct metrics *metrics, const struct series_name *filter,
			    struct histogram *sum);
