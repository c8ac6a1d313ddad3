/* What the writers of the page's data share. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "model/recording.h"

/* An array under `key`, of `value` for each `i` below `count`. */
#define COLUMN(json, key, write, count, value)                                                     \
	do {                                                                                       \
		json_begin_array(json, key);                                                       \
		for (size_t i = 0; i < (count); i++)                                               \
			write(json, NULL, value);                                                  \
		json_end_array(json);                                                              \
	} while (0)

static inline double to_ms(uint64_t ns)
{
	return (double)ns / MILLISECOND;
}

/* To the microsecond. */
static inline double to_short_ms(uint64_t ns)
{
	return to_ms(ns - ns % MICROSECOND);
}

/* What the page's times count from. A whole millisecond, so that a time is the same in any range.
 */
static inline uint64_t origin_of(const struct recording *recording)
{
	return recording_range(recording).start / MILLISECOND * MILLISECOND;
}

/* A stall or a step may begin before the range does. */
static inline int64_t offset_us(uint64_t origin, uint64_t time)
{
	return (int64_t)(time - origin) / (int64_t)MICROSECOND;
}

static inline double offset_ms(uint64_t origin, uint64_t time)
{
	return (double)offset_us(origin, time) / 1000;
}

/* The number of the timeline's step that holds `time`. Step 0 holds the origin. */
static inline int64_t step_number(const struct recording *recording, uint64_t time)
{
	uint64_t step = recording->metrics.timeline.step;

	return step ? (int64_t)(time / step) - (int64_t)(origin_of(recording) / step) : 0;
}

/* As html_write_data(), with the detail that a file needs. */
int html_write_file_data(FILE *out, const struct recording *recording, struct error *error);

/* Each writes some of the data's keys, and returns 0 or -ENOMEM. */

int html_write_findings(struct json_writer *json, const struct recording *recording);
/* Histograms get their points only where those are at most `limit`. */
int html_write_series(struct json_writer *json, const struct recording *recording, size_t limit);
int html_write_traffic(struct json_writer *json, const struct recording *recording);
int html_write_startups(struct json_writer *json, const struct recording *recording);
/* The longest `limit` are written whole, and the others are summed. */
int html_write_stalls(struct json_writer *json, const struct recording *recording, size_t limit);
