/* What a recording adds up to: the sums that the report, the page and `top` all show. */
#pragma once

#include "model/recording.h"

#define NO_FUNCTION UINT32_MAX
/* Shares of fewer samples than this are chance. */
#define HANDFUL 20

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
	struct {
		const char *service, *route;
	} key;
	uint64_t weight;
};

/* Both lists are heaviest first. */
struct profile_summary {
	uint32_t profile;
	uint64_t total;
	uint64_t outside_js, without_route, truncated, unnamed; /* parts of `total` */
	VEC(struct function_cost) functions;
	VEC(struct route_cost) routes;
};

/* These return 0 or -ENOMEM. Free their result in either case. */
int summarize_profile(const struct recording *recording, uint32_t profile,
		      struct profile_summary *summary);
/* Of one service; "" for the samples whose service is unknown. */
int summarize_service_profile(const struct recording *recording, uint32_t profile,
			      const char *service, struct profile_summary *summary);
void profile_summary_free(struct profile_summary *summary);

static inline bool is_handful(const struct profile *profile, uint64_t weight)
{
	return profile->unit == UNIT_SAMPLES && weight < HANDFUL;
}

struct latency {
	struct series_name name; /* the labels that were summed over are "" */
	uint64_t count, sum_ns, p50_ns, p99_ns, max_ns;
};

struct latencies {
	VEC(struct latency) rows; /* most time first; none is empty */
};

/* For `by`: the labels that tell rows apart, besides the service. */
#define BY(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define BY_SERVICE BY(NULL)

/* One row for each service, and each combination of those labels. */
int summarize_latencies(const struct metrics *metrics, enum metric_id metric, const char *const *by,
			struct latencies *latencies);
struct latency latency_of(const struct histogram *histogram);
/* Over all series that match. */
struct latency total_latency(const struct metrics *metrics, const struct series_name *filter);

/* Whether its requests or calls have a 5xx status, or gRPC's or a database's like of one. */
bool series_is_failure(const struct series_name *name);

struct stalls {
	VEC(const struct event *) events; /* the last report of each, oldest first */
};

int summarize_stalls(const struct recording *recording, struct stalls *stalls);

/* Its time by cause. Of a stall that does not say, all goes to its one cause. */
uint64_t stall_part(const struct event *event, enum stall_cause cause);
/* Its cause; but where it would have been a stall with a CPU to itself too, what it then did. */
enum stall_cause stall_leading_cause(const struct event *event);
/* Losing the CPU, or a collection, befalls whatever code happens to be running. */
bool stall_is_caused_by_code(const struct event *event);

/* The times worth stating in which no process was watched. Free them in any case. */
int summarize_gaps(const struct recording *recording, span_list *gaps);
bool has_several_services(const struct recording *recording);

/* 0 where unknown. */
uint64_t recording_duration(const struct recording *recording);
/* CPU time that the targets used meanwhile; 0 where unknown. */
uint64_t targets_cpu_time(const struct recording *recording);
/* From 0 to 1, for the thread that it took most from; negative where that was not measured. */
double share_of_time_in_gc(const struct recording *recording);
