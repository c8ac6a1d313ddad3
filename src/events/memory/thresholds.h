/*
 * When a growing heap is worth a census.
 *
 * Major collections come too seldom to go by: V8 lets a heap grow fourfold between two. So a heap's
 * plain size is believed, until a collection or a census shows that most of its growth was garbage.
 * From then on only what they find alive counts, until they show the opposite.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All sizes are of the heap and its buffers together. All zeroes is a heap that is not yet read. */
struct thresholds {
	uint64_t size, peak; /* the latest, and the greatest since `alive` was found */
	uint64_t alive;	     /* or at first its size */
	uint64_t mark;	     /* from which growth is measured */
	bool is_mostly_garbage, has_census;
	uint64_t rest, rest_until; /* after a census that was in vain; it doubles */
};

void thresholds_note_size(struct thresholds *thresholds, uint64_t size);
/* After a major collection. */
void thresholds_note_alive(struct thresholds *thresholds, uint64_t alive);
/* `alive` is 0 for one that failed, or that counted garbage too. */
void thresholds_note_census(struct thresholds *thresholds, uint64_t alive, uint64_t now);

/* `limit` is 0 where unknown. */
bool thresholds_are_passed(const struct thresholds *thresholds, uint64_t limit, uint64_t now);
