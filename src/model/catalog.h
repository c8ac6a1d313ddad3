/* Every metric, declared as data. Names and labels are a promise to users: add, never change. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define METRIC_MAX_LABELS 7

/* Labels that nodeprof itself reads back. Read one by its name, never by its position. */
#define LABEL_PID "pid"
#define LABEL_THREAD "thread"
#define LABEL_METHOD "http_request_method"
#define LABEL_ROUTE "http_route"
#define LABEL_STATUS "http_response_status_code"
#define LABEL_ADDRESS "server_address"
#define LABEL_PORT "server_port"
#define LABEL_RPC_METHOD "rpc_method"
#define LABEL_RPC_STATUS "rpc_status_code"
#define LABEL_EVENT "event"
#define LABEL_HOOK "hook"
#define LABEL_NAME "name"
#define LABEL_ERROR "error"
#define LABEL_KIND "kind"
#define LABEL_REASON "reason"
#define LABEL_STREAM "stream"
#define LABEL_ERROR_TYPE "error_type"
#define LABEL_DB_SYSTEM "db_system_name"
#define LABEL_DB_OPERATION "db_operation_name"
#define LABEL_DB_SUMMARY "db_query_summary"
#define LABEL_DB_TEXT "db_query_text"
/* "true" for what waits on purpose, such as an event stream; else it is empty. */
#define LABEL_HELD "held"

enum metric_type {
	METRIC_COUNTER,
	METRIC_GAUGE,
	METRIC_HISTOGRAM,
};

struct metric {
	const char *name, *help;
	enum metric_type type;
	/* Read off a live process: a new value replaces the last, and goes with the process. */
	bool is_reading;
	/*
	 * A reading that the service's recordings may leave out while its process stands still.
	 * They then have the main thread's METRIC_HEAP_USED, but not its METRIC_HEAP_TOTAL.
	 */
	bool may_stand;
	/* It holds the text of statements, so it is for reports, and never in the Prometheus
	 * format. */
	bool is_private;
	const char *labels[METRIC_MAX_LABELS + 1]; /* besides `service`; NULL ends them */
	const uint64_t *classic_bounds_us;	   /* 0 ends them */
};

enum metric_id {
	METRIC_GC_DURATION,
	METRIC_GC_TIME,

	METRIC_HTTP_SERVER_DURATION,
	METRIC_HTTP_SERVER_REQUESTS,
	METRIC_HTTP_ANSWERED,
	METRIC_HTTP_QUEUE,
	METRIC_HTTP_ACTIVE,
	METRIC_HTTP_OLDEST,
	METRIC_HTTP_WAITING,
	METRIC_HTTP_LONGEST_WAIT,
	METRIC_HTTP_UNANSWERED,
	METRIC_DELAYED_MESSAGES,
	METRIC_ROUTE_QUEUE,
	METRIC_ROUTE_CPU,
	METRIC_AWAIT_WATCHED,
	METRIC_HTTP_CLIENT_DURATION,
	METRIC_HTTP_CLIENT_REQUESTS,
	METRIC_CLIENT_FAILURES,

	METRIC_DB_DURATION,
	METRIC_DB_STATEMENT,
	METRIC_DB_ROUTE_CALLS,
	METRIC_DB_ROUTE_REPEATS,
	METRIC_RPC_SERVER_DURATION,
	METRIC_RPC_CLIENT_DURATION,

	METRIC_LOOP_BLOCK,
	METRIC_LOOP_STALLS,
	METRIC_LOOP_BLOCKED,
	METRIC_LOOP_UTILIZATION,

	METRIC_SERVER_CONNECTIONS,
	METRIC_CONNECTIONS_OPENED,
	METRIC_CONNECTIONS_CLOSED,
	METRIC_NET_BYTES,
	METRIC_PIPE_BYTES,
	METRIC_PEER_WAIT,

	METRIC_EVENT_DURATION,
	METRIC_EVENT_ERRORS,
	METRIC_ERRORS,

	METRIC_NODE_VERSION,
	METRIC_PROCESS_CPU,
	METRIC_PROCESS_CPU_USER,
	METRIC_PROCESS_CPU_SYSTEM,
	METRIC_PROCESS_RESIDENT_MEMORY,
	METRIC_PROCESS_VIRTUAL_MEMORY,
	METRIC_PROCESS_START_TIME,
	METRIC_PROCESS_OPEN_FDS,
	METRIC_PROCESS_MAX_FDS,
	METRIC_PROCESS_EXITS,
	METRIC_PROCESS_RESTARTS,

	METRIC_HEAP_TOTAL,
	METRIC_HEAP_USED,
	METRIC_HEAP_OLD_USED,
	METRIC_HEAP_OLD_LIMIT,
	METRIC_HEAP_LIVE,
	METRIC_EXTERNAL_MEMORY,
	METRIC_EXTERNAL_LIVE,
	METRIC_SPACE_TOTAL,
	METRIC_SPACE_USED,
	METRIC_SPACE_AVAILABLE,
	METRIC_MEMORY_LIMIT,
	METRIC_ACTIVE_HANDLES,
	METRIC_ACTIVE_HANDLES_TOTAL,
	METRIC_ACTIVE_REQUESTS,
	METRIC_LAG,
	METRIC_LAG_MIN,
	METRIC_LAG_MAX,
	METRIC_LAG_MEAN,
	METRIC_LAG_STDDEV,
	METRIC_LAG_P50,
	METRIC_LAG_P90,
	METRIC_LAG_P99,

	METRIC_CPU_QUOTA,
	METRIC_CPU_PERIODS,
	METRIC_CPU_THROTTLED_PERIODS,
	METRIC_CPU_WAIT,
	METRIC_THREAD_POOL_FULL,
	METRIC_OUTPUT_FULL,

	METRIC_TARGET_UP,
	METRIC_TARGET_CPU,
	METRIC_PROBE_UP,
	METRIC_MEASURED,
	METRIC_SAMPLES,
	METRIC_LOST_SAMPLES,
	METRIC_UNRESOLVED_FRAMES,
	METRIC_OVERHEAD,
	METRIC_DROPPED,

	METRIC_COUNT,
};

extern const struct metric metric_catalog[METRIC_COUNT];

/* The place of that label among the metric's, or -1 where it has none such. */
int metric_label_index(enum metric_id metric, const char *label);
/*
 * Whether it has a `pid`, so that its series go when their process has ended. Most such metrics
 * are readings, but some are counters that add up like any other.
 */
bool metric_is_of_process(enum metric_id metric);
