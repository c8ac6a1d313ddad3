/* A stall is reported again while it lasts, and two services report the same one. */
#pragma once

#include "model/recording.h"

/*
 * Leaves one report of each stall, the most complete, and sorts the recording. `has_two_witnesses`
 * does the same for exits and restarts.
 */
void repeats_remove(struct recording *recording, bool has_two_witnesses);

/*
 * A stall stays `ongoing` only if it was last reported just now, in one of `live_runs`: the times
 * of the services that may still be running. Any other that never ended becomes `end_unseen`.
 */
void repeats_mark_unseen_ends(struct recording *recording, uint64_t now,
			      const span_list *live_runs);

/* Whether it ends within a stall that began before `time`, whose later reports are then wanted. */
bool ends_in_stall(const struct recording *part, uint64_t time);
