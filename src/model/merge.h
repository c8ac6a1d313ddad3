/* Adding one recording to another, whole or in part. */
#pragma once

#include "base/error.h"
#include "model/recording.h"

/* Something that was measured, as a filter's `is_known` is asked about it. */
struct measurement {
	enum {
		MEASURED_STACK,
		MEASURED_EVENT,
		MEASURED_METRIC
	} kind;
	const char *name;    /* of the profile, the event or the metric */
	const char *detail;  /* a metric's `event` label; otherwise "" */
	const char *service; /* of a metric */
	uint32_t pid;	     /* 0 for a metric of a whole service */
	struct span time;
};

struct merge_filter {
	uint64_t since, until; /* Unix time, from and before; 0 leaves that end open */
	const char *service;   /* a name or a glob, or NULL for all */
	bool without_ticks;
	bool only_events;
	/* If set, what it is true for is left out. It is not asked about stalls. */
	bool (*is_known)(void *context, const struct measurement *measurement);
	void *context;
};

/* `pattern` is as a filter's `service`. A `*` matches slashes too. */
bool service_matches(const char *pattern, const char *service);

/* What `series` measures, but for its time. */
struct measurement series_measurement(const struct metrics *metrics, const struct series *series);

/*
 * Adds what `filter`, which may be NULL, keeps of `from`. Merge the earlier recording first, so
 * that gauges end on their last reading, and call recording_sort() after the last.
 *
 * A range that cuts `from` takes its stacks by their ticks, and its metrics by their timeline.
 * What has neither is taken whole, and for stacks a note says so. An event that overlaps the range
 * is taken whole, even where the rest of `from` lies outside. Samples taken at unlike rates become
 * microseconds. Other units that differ give -EINVAL.
 */
int recording_merge(struct recording *into, const struct recording *from,
		    const struct merge_filter *filter, struct error *error);
