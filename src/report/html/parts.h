/* What the writers of the page's data share. */
#pragma once

#include "base/clock.h"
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

/* Returns 0 or -ENOMEM. */
int html_write_findings(struct json_writer *json, const struct recording *recording);
