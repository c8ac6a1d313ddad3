/* Deleting history that is past its limits. */
#pragma once

#include <stdatomic.h>

#include "service/history/layout.h"
#include "service/settings.h"

/* Pruning looks at every file, so it frees this fraction of the limits at a time. */
#define PRUNING_SHARE 20

/*
 * What ages are measured by. It begins as Unix time, but follows no step of the system's clock.
 * While no service runs it cannot tell a step from time passing, so a stop of over a day does not
 * count.
 */
struct steady_clock {
	uint64_t at_boot;
};

struct steady_clock steady_clock_resume(int history_fd);
uint64_t steady_clock_now(const struct steady_clock *clock);

/* The room that it takes on disk. */
uint64_t history_file_bytes(int store_fd, const struct history_file *file);

/*
 * Deletes what is too old. Then, while the rest is too large, it deletes files that a summary
 * holds, and last the oldest history itself. `now` is steady. It ends early once `*is_stopping`.
 */
int retention_prune(int store_fd, const struct history_limits *limits, uint64_t now,
		    const atomic_bool *is_stopping, uint64_t *kept_bytes);
