/* A finding is a rule, a subject and values. It holds no English: wording.h gives it its words. */
#pragma once

#include "report/sites.h"

/* Each rule's id, and its name in JSON, which is a promise to users. */
#define RULES(X)                                                                                   \
	X(PROCESS_DIED, process_died)                                                              \
	X(PROCESS_ENDED, process_ended)                                                            \
	X(STOPPED, stopped)                                                                        \
	X(STALL, stall)                                                                            \
	X(SATURATED, saturated)                                                                    \
	X(GC, gc)                                                                                  \
	X(MEMORY_GROWTH, memory_growth)                                                            \
	X(CPU_THROTTLED, cpu_throttled)                                                            \
	X(BUSY_HOST, busy_host)                                                                    \
	X(DESCRIPTORS, descriptors)                                                                \
	X(OUTPUT_BACKLOG, output_backlog)                                                          \
	X(FAILED_REQUESTS, failed_requests)                                                        \
	X(UNANSWERED_REQUESTS, unanswered_requests)                                                \
	X(FAILED_CALLS, failed_calls)                                                              \
	X(SLOW_ROUTE, slow_route)                                                                  \
	X(SLOW_CALL, slow_call)                                                                    \
	X(REPEATED_CALLS, repeated_calls)                                                          \
	X(SLOW_AWAIT, slow_await)                                                                  \
	X(POOL_STARVED, pool_starved)                                                              \
	X(REPEATED_DEOPTS, repeated_deopts)                                                        \
	X(STARTUP, startup)                                                                        \
	X(HOT_FUNCTION, hot_function)                                                              \
	X(NOT_MEASURED, not_measured)

#define RULE_ID(ID, name) RULE_##ID,
enum rule {
	RULES(RULE_ID) RULE_COUNT
};

enum severity {
	SEVERITY_NOTICE,
	SEVERITY_WARNING,
	SEVERITY_CRITICAL,
};

/* What RULE_NOT_MEASURED is about. */
enum blind_spot {
	BLIND_TO_NOTHING,
	BLIND_TO_RANGE,	   /* nothing was watched at all */
	BLIND_TO_GAPS,	   /* nothing was watched for part of it */
	BLIND_TO_SEGMENTS, /* history was dropped, or cannot be read */
	BLIND_TO_EVENT,	   /* one of its hooks is down */
	BLIND_TO_NAMES,
	BLIND_TO_SAMPLES, /* they were lost, or never taken */
	BLIND_TO_TRAFFIC, /* it is in no protocol that is followed */
};

/* Whom it is about. What it is not about in particular is NULL or 0. */
struct subject {
	const char *service;
	uint32_t pid;
	const char *thread;
};

/* The values that rules choose from: a type, a member, and its name in JSON. */
#define FINDING_VALUES(X)                                                                          \
	X(text, method, "method")                                                                  \
	X(text, route, "route")                                                                    \
	X(text, rpc_method, "rpc_method")                                                          \
	X(text, db_system, "db_system")                                                            \
	X(text, statement, "statement")                                                            \
	X(text, status, "status_code")                                                             \
	X(text, address, "server_address")                                                         \
	X(text, port, "server_port")                                                               \
	X(text, stream, "stream")                                                                  \
	X(text, limit, "limit")                                                                    \
	X(text, error_type, "error_type")                                                          \
	X(text, hook, "hook")                                                                      \
	X(text, reason, "reason")                                                                  \
	X(count, count, "count")                                                                   \
	X(count, out_of, "out_of")                                                                 \
	X(count, calls_per_request, "calls_per_request")                                           \
	X(count, service_count, "service_requests")                                                \
	X(count, waiting, "waiting_count")                                                         \
	X(count, delayed, "delayed_count")                                                         \
	X(count, restarts, "restarts")                                                             \
	X(count, in_a_row, "restarts_in_a_row")                                                    \
	X(count, earlier, "first_reading")                                                         \
	X(count, bytes_per_second, "bytes_per_second")                                             \
	X(count, limit_bytes, "limit_bytes")                                                       \
	X(count, latest, "last_reading")                                                           \
	X(duration, total_ns, "total_seconds")                                                     \
	X(duration, longest_ns, "longest_seconds")                                                 \
	X(duration, mean_ns, "mean_seconds")                                                       \
	X(duration, p50_ns, "p50_seconds")                                                         \
	X(duration, p99_ns, "p99_seconds")                                                         \
	X(duration, left_ns, "left_seconds")                                                       \
	X(duration, ran_ns, "ran_seconds")                                                         \
	X(duration, period_ns, "period_seconds")                                                   \
	X(flag, has_ended, "ended")                                                                \
	X(flag, has_queue, "requests_queue")                                                       \
	X(flag, has_other_statuses, "other_statuses")                                              \
	X(ratio, share, "share")                                                                   \
	X(ratio, queued_share, "queued_share")                                                     \
	X(ratio, cpu_share, "cpu_share")                                                           \
	X(ratio, awaited_share, "awaited_share")                                                   \
	X(ratio, unexplained_share, "unexplained_share")                                           \
	X(ratio, quota_cores, "quota_cores")

typedef const char *text_value;
typedef uint64_t count_value;
typedef uint64_t duration_value; /* nanoseconds */
typedef double ratio_value;
typedef bool flag_value;

#define MAX_OTHER_CULPRITS 2
#define MAX_FINDING_SITES 3

/* The stalls of one loop that have the same cause and the same function to blame. */
struct culprit {
	uint64_t count, total_ns;
	const struct event *longest;
};

/* It borrows from its recording. A value that its rule does not give is NULL or 0. */
struct finding {
	enum rule rule;
	enum severity severity;
	double weight; /* orders those of one severity: about the share of time that it took */
	struct subject subject;

#define VALUE_MEMBER(type, member, name) type##_value member;
	FINDING_VALUES(VALUE_MEMBER)
	enum blind_spot blind_spot;
	enum loss_kind loss; /* for BLIND_TO_SEGMENTS */

	/* What it rests on. */
	const char *profile;	     /* an event's name */
	uint32_t stack;		     /* where to look, or STACK_EMPTY */
	const struct event *event;   /* the longest stall, or the latest exit or census */
	const struct event *ongoing; /* a stall */
	struct culprit others[MAX_OTHER_CULPRITS];
	struct site sites[MAX_FINDING_SITES]; /* that make its errors, or at which it waits */
	size_t site_count;
	bool is_circumstantial; /* only their counts tie them to it */
};

struct findings {
	VEC(struct finding) list;
	bool out_of_memory;
};

void findings_add(struct findings *findings, const struct finding *finding);
void findings_free(struct findings *findings);

const char *rule_name(enum rule rule);
const char *severity_name(enum severity severity);
/* The same for as long as the same thing is wrong, whatever its values are. */
uint64_t finding_identity(const struct finding *finding);
