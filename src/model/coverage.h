/*
 * When each process was really watched, so that silence is never taken for health. Rates divide by
 * covered time, and gaps are stated. recording.h has the functions that most callers want.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/vec.h"

/* Spans this close are one: each recording compares the clocks anew, which moves its times a bit.
 */
#define COVERAGE_SLACK (50 * MILLISECOND)

/* Unix time, from and before. */
struct span {
	uint64_t start, end;
};

typedef VEC(struct span) span_list;

struct watch {
	uint32_t pid;	     /* 0 where unknown */
	const char *service; /* borrowed; "" where unknown */
	struct span span;
};

enum loss_kind {
	LOSS_DROPPED,	 /* measured, but could not be written */
	LOSS_UNREADABLE, /* written, but damaged or of a later version */
	LOSS_KIND_COUNT,
};

/* Adjoining segments of history that are missing. Whose processes they held is not known. */
struct loss {
	enum loss_kind kind;
	struct span span;
	uint64_t segments;
};

struct coverage {
	VEC(struct watch) watches; /* by pid, service and time; those of one process never touch */
	VEC(struct loss) losses;
	struct span asked; /* the range that the user asked for; 0 leaves that end open */
	/* Some come from a file that says only when it began and ended, and so may hide gaps. */
	bool is_estimated;
};

void coverage_free(struct coverage *coverage);

/* Both join it to what it touches, and return 0 or -ENOMEM. */
int coverage_add_watch(struct coverage *coverage, const struct watch *watch);
int coverage_add_loss(struct coverage *coverage, const struct loss *loss);

/* In the next four, a NULL `service` and a `pid` of 0 match any. Services are compared exactly. */

/* The first match after `watch`, or the very first where that is NULL. NULL after the last. */
const struct watch *coverage_next(const struct coverage *coverage, const struct watch *watch,
				  const char *service, uint32_t pid);
/* The time in which at least one such process was watched, in order. The caller frees `spans`. */
int coverage_spans(const struct coverage *coverage, const char *service, uint32_t pid,
		   span_list *spans);
/* The rest of `range`, without gaps shorter than `shortest`. Losses lie in gaps too. */
int coverage_gaps(const struct coverage *coverage, const char *service, uint32_t pid,
		  struct span range, uint64_t shortest, span_list *gaps);
/* Summed over the processes: two that were watched for a minute give two minutes. */
uint64_t coverage_process_time(const struct coverage *coverage, const char *service, uint32_t pid);

uint64_t coverage_lost_segments(const struct coverage *coverage, enum loss_kind kind);

static inline uint64_t span_length(struct span span)
{
	return span.end > span.start ? span.end - span.start : 0;
}

/* Whether `time` cuts it in two. */
static inline bool span_holds(struct span span, uint64_t time)
{
	return span.start < time && time < span.end;
}

/* Its length is 0 where they share no time. */
static inline struct span span_common(struct span a, struct span b)
{
	return (struct span){ MAX(a.start, b.start), MIN(a.end, b.end) };
}

static inline struct span span_around(struct span a, struct span b)
{
	return (struct span){ MIN(a.start, b.start), MAX(a.end, b.end) };
}

static inline bool spans_touch(struct span a, struct span b)
{
	struct span common = span_common(a, b);

	return common.start <= common.end || common.start - common.end <= COVERAGE_SLACK;
}
