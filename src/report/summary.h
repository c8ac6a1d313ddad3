/* What a recording adds up to: the sums that the report, the page and `top` all show. */
#pragma once

#include "model/recording.h"

#define NO_FUNCTION UINT32_MAX

/* Whose code a frame is. The page's colours follow this order. */
enum origin {
	ORIGIN_APPLICATION,
	ORIGIN_DEPENDENCY,
	ORIGIN_NODE, /* Node's own JavaScript */
	ORIGIN_NATIVE,
	ORIGIN_GC,
	ORIGIN_KERNEL,
	ORIGIN_UNKNOWN,
};

enum origin frame_origin(const struct frame *frame);
/* The part of `stack` that ends in the application's own code, or STACK_EMPTY. */
uint32_t innermost_application_frame(const struct stacks *stacks, uint32_t stack);

struct function_cost {
	uint32_t function;
	/* JavaScript's includes the native and kernel code that it called directly. */
	uint64_t self;
	uint64_t total;		    /* recursion counts once */
	uint64_t tiers[TIER_COUNT]; /* parts of `self` */
	uint32_t hottest_stack;	    /* ends in this function, on its hottest line */
};

struct route_cost {
	const char *route;
	uint64_t weight;
};

/* Both lists are heaviest first. */
struct profile_summary {
	uint64_t total;
	uint64_t outside_js, without_route, truncated, unnamed; /* parts of `total` */
	VEC(struct function_cost) functions;
	VEC(struct route_cost) routes;
};

/* These return 0 or -ENOMEM. Free their result in either case. */
int summarize_profile(const struct recording *recording, uint32_t profile,
		      struct profile_summary *summary);
void profile_summary_free(struct profile_summary *summary);

struct latency {
	const char *labels[METRIC_MAX_LABELS]; /* "" for those summed over */
	uint64_t count, sum_ns, p50_ns, p99_ns, max_ns;
};

struct latencies {
	VEC(struct latency) rows; /* most time first; none is empty */
};

/* For `by`: the first `count` labels of the metric. */
#define FIRST_LABELS(count) ((1U << (count)) - 1)

/* One row for each combination of the labels whose bits are set in `by`. */
int summarize_latencies(const struct metrics *metrics, enum metric_id metric, unsigned by,
			struct latencies *latencies);
struct latency latency_of(const struct histogram *histogram);
/* Over all series that match. */
struct latency total_latency(const struct metrics *metrics, const struct series_name *filter);

struct stalls {
	VEC(const struct event *) events; /* the last report of each, oldest first */
};

int summarize_stalls(const struct recording *recording, struct stalls *stalls);

/* 0 where unknown. */
uint64_t recording_duration(const struct recording *recording);
/* CPU time that the targets used meanwhile; 0 where unknown. */
uint64_t targets_cpu_time(const struct recording *recording);
/* From 0 to 1, for the average process; negative where it was not measured. */
double share_of_time_in_gc(const struct recording *recording);
/* Over the whole recording, of one series of METRIC_LOOP_UTILIZATION. */
double loop_utilization(const struct metrics *metrics, const struct series *series);
