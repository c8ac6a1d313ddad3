/* Adding one recording to another, whole or in part. */
#pragma once

#include "base/error.h"
#include "model/recording.h"

struct merge_filter {
	uint64_t since, until; /* Unix time, from and before; 0 leaves that end open */
	const char *service;   /* a name or a glob, or NULL for all */
};

/* `pattern` is as a filter's `service`. A `*` matches slashes too. */
bool service_matches(const char *pattern, const char *service);

/*
 * Adds what `filter`, which may be NULL, keeps of `from`. Merge the earlier recording first, so
 * that gauges end on their last reading, and call recording_sort() after the last.
 *
 * A range that cuts `from` takes its stacks by their ticks, and its metrics by their timeline.
 * What has neither is taken whole, and for stacks a note says so. Samples taken at unlike rates
 * become microseconds. Other units that differ give -EINVAL.
 */
int recording_merge(struct recording *into, const struct recording *from,
		    const struct merge_filter *filter, struct error *error);
