#include "model/catalog.h"

#include <string.h>

/* prom-client's bounds for GC and OpenTelemetry's for HTTP, with finer ones between. */
static const uint64_t gc_bounds[] = {
	100,   250,    500,    1000,   2500,	5000,	 10000,	  25000,
	50000, 100000, 250000, 500000, 1000000, 2000000, 5000000, 0,
};
static const uint64_t request_bounds[] = {
	100,	 250,	  500,	    1000,     2500,	5000,	10000,	 25000,
	50000,	 75000,	  100000,   250000,   500000,	750000, 1000000, 2500000,
	5000000, 7500000, 10000000, 30000000, 60000000, 0,
};
static const uint64_t call_bounds[] = {
	10,    25,    50,     100,    250,    500,     1000,	2500,	 5000,	   10000,
	25000, 50000, 100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000, 0,
};

#define COUNTER(name, help, ...)                                                                   \
	{                                                                                          \
		name, help, METRIC_COUNTER, .labels = { __VA_ARGS__ }                              \
	}
#define GAUGE(name, help, ...)                                                                     \
	{                                                                                          \
		name, help, METRIC_GAUGE, true, .labels = { __VA_ARGS__ }                          \
	}
#define STANDING(name, help, ...)                                                                  \
	{                                                                                          \
		name, help, METRIC_GAUGE, true, true, .labels = { __VA_ARGS__ }                    \
	}
#define PROCESS_COUNTER(name, help)                                                                \
	{                                                                                          \
		name, help, METRIC_COUNTER, true, .labels = { "pid" }                              \
	}
#define HISTOGRAM(name, help, bounds, ...)                                                         \
	{                                                                                          \
		name, help, METRIC_HISTOGRAM, .labels = { __VA_ARGS__ }, bounds                    \
	}
#define PRIVATE(name, help, type, bounds, ...)                                                     \
	{                                                                                          \
		name, help, type, .is_private = true, { __VA_ARGS__ }, bounds                      \
	}

/* clang-format off */
const struct metric metric_catalog[METRIC_COUNT] = {
	[METRIC_GC_DURATION] = HISTOGRAM("nodejs_gc_duration_seconds",
		"Garbage collection pauses by kind.", gc_bounds, "kind"),
	[METRIC_GC_TIME] = COUNTER("nodeprof_gc_pause_seconds_total",
		"Time that one thread spent in garbage collection pauses.", "pid", "thread"),

	[METRIC_HTTP_SERVER_DURATION] = HISTOGRAM("http_server_request_duration_seconds",
		"Requests served, from arrival at the socket to the last response byte.",
		request_bounds,
		"http_request_method", "http_route", "http_response_status_code", "url_scheme",
		"held"),
	[METRIC_HTTP_SERVER_REQUESTS] = COUNTER("nodeprof_http_server_requests_total",
		"Requests received, answered or not."),
	[METRIC_HTTP_ANSWERED] = COUNTER("nodeprof_http_server_answered_total",
		"Requests that one process answered, but for held ones.", "pid", "status_class"),
	[METRIC_HTTP_QUEUE] = HISTOGRAM("nodeprof_http_queue_seconds",
		"Time from a request's arrival until Node read it.", request_bounds),
	[METRIC_HTTP_ACTIVE] = GAUGE("http_server_active_requests",
		"Requests that are being served.", "pid", "held"),
	[METRIC_HTTP_OLDEST] = GAUGE("nodeprof_http_server_oldest_request_seconds",
		"Age of the oldest request that is being served, and is not held.", "pid"),
	[METRIC_HTTP_WAITING] = GAUGE("nodeprof_http_server_waiting_requests",
		"Requests that have had no response for two seconds or more.",
		"pid", "http_request_method", "http_route"),
	[METRIC_HTTP_LONGEST_WAIT] = GAUGE("nodeprof_http_server_longest_wait_seconds",
		"Age of the oldest of the waiting requests.",
		"pid", "http_request_method", "http_route"),
	[METRIC_HTTP_UNANSWERED] = COUNTER("nodeprof_http_server_unanswered_total",
		"Requests whose connection or stream ended before their response did.",
		"http_request_method", "http_route", "held"),
	[METRIC_DELAYED_MESSAGES] = COUNTER("nodeprof_websocket_delayed_messages_total",
		"WebSocket messages that waited for a busy event loop.", "http_route"),
	[METRIC_ROUTE_QUEUE] = COUNTER("nodeprof_route_queue_seconds_total",
		"Time from the arrival of a route's requests until Node read them.",
		"http_request_method", "http_route"),
	[METRIC_ROUTE_CPU] = COUNTER("nodeprof_route_cpu_seconds_total",
		"CPU time of the work that requests ran or awaited, from samples.",
		"http_request_method", "http_route"),
	[METRIC_AWAIT_WATCHED] = COUNTER("nodeprof_await_watched_seconds_total",
		"The part of requests' time that passed while their awaits were watched.",
		"http_request_method", "http_route"),
	[METRIC_HTTP_CLIENT_DURATION] = HISTOGRAM("http_client_request_duration_seconds",
		"Requests made, from the first request byte to the last response byte.",
		request_bounds,
		"http_request_method", "http_response_status_code", "server_address", "server_port",
		"held"),
	[METRIC_HTTP_CLIENT_REQUESTS] = COUNTER("nodeprof_http_client_requests_total",
		"Requests sent, answered or not."),
	[METRIC_CLIENT_FAILURES] = COUNTER("nodeprof_client_failures_total",
		"Outgoing calls that got no answer.", "server_address", "server_port", "error_type"),
	[METRIC_RPC_SERVER_DURATION] = HISTOGRAM("rpc_server_call_duration_seconds",
		"gRPC calls served, from arrival at the socket to the status.", request_bounds,
		"rpc_system_name", "rpc_method", "rpc_status_code", "held"),
	[METRIC_RPC_CLIENT_DURATION] = HISTOGRAM("rpc_client_call_duration_seconds",
		"gRPC calls made, from the request's head to the status.", request_bounds,
		"rpc_system_name", "rpc_method", "rpc_status_code", "held"),

	[METRIC_DB_DURATION] = HISTOGRAM("db_client_operation_duration_seconds",
		"Calls to a database, from the write of the statement to the last byte of its reply.",
		request_bounds,
		"db_system_name", "db_operation_name", "db_query_summary", "server_address",
		"server_port", "error_type", "held"),
	[METRIC_DB_STATEMENT] = PRIVATE("nodeprof_db_statement_duration_seconds",
		"Calls to a database, by normalised statement.", METRIC_HISTOGRAM, request_bounds,
		"db_system_name", "db_operation_name", "db_query_text", "server_address",
		"server_port", "error_type", "held"),
	[METRIC_DB_ROUTE_CALLS] = PRIVATE("nodeprof_db_sampled_calls_total",
		"Calls that ended while awaits were watched, by the request that awaited them.",
		METRIC_COUNTER, NULL, "http_request_method", "http_route", "db_query_text"),
	[METRIC_DB_ROUTE_REPEATS] = PRIVATE("nodeprof_db_sampled_repeats_total",
		"Sampled calls that their request had made before, at the same line.",
		METRIC_COUNTER, NULL, "http_request_method", "http_route", "db_query_text"),

	[METRIC_LOOP_BLOCK] = HISTOGRAM("nodeprof_eventloop_block_seconds",
		"Busy stretches of an event loop, from one poll to the next.", request_bounds,
		"thread"),
	[METRIC_LOOP_STALLS] = COUNTER("nodeprof_eventloop_stalls_total",
		"Event loop stalls that have ended.", "thread", "cause"),
	[METRIC_LOOP_BLOCKED] = GAUGE("nodeprof_eventloop_blocked_seconds",
		"Age of the stall in progress.", "pid", "thread"),
	[METRIC_LOOP_UTILIZATION] = GAUGE("nodejs_eventloop_utilization_ratio",
		"Share of recent time that the event loop was busy.", "pid", "thread"),

	[METRIC_SERVER_CONNECTIONS] = GAUGE("nodeprof_server_connections",
		"Accepted connections that are open.", "pid"),
	[METRIC_CONNECTIONS_OPENED] = COUNTER("nodeprof_connections_opened_total",
		"TCP connections accepted or made.", "role"),
	[METRIC_CONNECTIONS_CLOSED] = COUNTER("nodeprof_connections_closed_total",
		"TCP connections ended.", "role"),
	[METRIC_NET_BYTES] = COUNTER("nodeprof_net_bytes_total",
		"Bytes through network sockets.", "direction"),
	[METRIC_PIPE_BYTES] = COUNTER("nodeprof_pipe_bytes_total",
		"Bytes through pipes and Unix sockets.", "direction"),
	[METRIC_PEER_WAIT] = HISTOGRAM("nodeprof_peer_wait_seconds",
		"On an outgoing connection, time from a write until the reply arrives.",
		request_bounds, "server_address", "server_port", "held"),

	[METRIC_EVENT_DURATION] = HISTOGRAM("nodeprof_event_duration_seconds",
		"Durations of traced calls and operations.", call_bounds, "event", "name"),
	[METRIC_EVENT_ERRORS] = COUNTER("nodeprof_event_errors_total",
		"Traced calls that failed.", "event", "name", "error"),
	[METRIC_ERRORS] = COUNTER("nodeprof_errors_total",
		"Errors made, caught or not, by class.", "error_type"),

	[METRIC_NODE_VERSION] = GAUGE("nodejs_version_info",
		"The version of Node.js.", "pid", "version", "major", "minor", "patch"),
	[METRIC_PROCESS_CPU] = PROCESS_COUNTER("process_cpu_seconds_total",
		"User and system CPU time of the target."),
	[METRIC_PROCESS_CPU_USER] = PROCESS_COUNTER("process_cpu_user_seconds_total",
		"User CPU time of the target."),
	[METRIC_PROCESS_CPU_SYSTEM] = PROCESS_COUNTER("process_cpu_system_seconds_total",
		"System CPU time of the target."),
	[METRIC_PROCESS_RESIDENT_MEMORY] = GAUGE("process_resident_memory_bytes",
		"Resident memory of the target.", "pid"),
	[METRIC_PROCESS_VIRTUAL_MEMORY] = GAUGE("process_virtual_memory_bytes",
		"Virtual memory of the target.", "pid"),
	[METRIC_PROCESS_START_TIME] = GAUGE("process_start_time_seconds",
		"When the target started, in Unix time.", "pid"),
	[METRIC_PROCESS_OPEN_FDS] = GAUGE("process_open_fds",
		"File descriptors that the target has open.", "pid"),
	[METRIC_PROCESS_MAX_FDS] = GAUGE("process_max_fds",
		"The target's limit on file descriptors.", "pid"),
	[METRIC_PROCESS_EXITS] = COUNTER("nodeprof_process_exits_total",
		"Processes that ended, by how.", "reason"),
	[METRIC_PROCESS_RESTARTS] = COUNTER("nodeprof_process_restarts_total",
		"Processes that were started in the place of one that had ended."),

	[METRIC_HEAP_TOTAL] = STANDING("nodejs_heap_size_total_bytes",
		"The pages of a thread's heap.", "pid", "thread"),
	[METRIC_HEAP_USED] = GAUGE("nodejs_heap_size_used_bytes",
		"The objects in a thread's heap, dead or alive.", "pid", "thread"),
	[METRIC_HEAP_OLD_USED] = STANDING("nodeprof_heap_old_used_bytes",
		"The objects in a heap's old generation, dead or alive.", "pid", "thread"),
	[METRIC_HEAP_OLD_LIMIT] = STANDING("nodeprof_heap_old_limit_bytes",
		"The old generation's limit, at which V8 gives up.", "pid", "thread"),
	[METRIC_HEAP_LIVE] = STANDING("nodeprof_heap_live_bytes",
		"What the latest major collection or census found alive.", "pid", "thread"),
	[METRIC_EXTERNAL_MEMORY] = STANDING("nodejs_external_memory_bytes",
		"Buffers and strings that a heap's objects keep outside it.", "pid", "thread"),
	[METRIC_EXTERNAL_LIVE] = STANDING("nodeprof_external_live_bytes",
		"External memory that the latest major collection or census found alive.",
		"pid", "thread"),
	[METRIC_SPACE_TOTAL] = STANDING("nodejs_heap_space_size_total_bytes",
		"The pages of one space of a heap.", "pid", "thread", "space"),
	[METRIC_SPACE_USED] = STANDING("nodejs_heap_space_size_used_bytes",
		"The objects in one space of a heap.", "pid", "thread", "space"),
	[METRIC_SPACE_AVAILABLE] = STANDING("nodejs_heap_space_size_available_bytes",
		"The free room in one space of a heap.", "pid", "thread", "space"),
	[METRIC_MEMORY_LIMIT] = STANDING("nodeprof_memory_limit_bytes",
		"The tightest memory limit of the target's cgroups. Absent where there is none.",
		"pid"),
	[METRIC_ACTIVE_HANDLES] = STANDING("nodejs_active_handles",
		"libuv handles that keep an event loop alive, but for timers.", "pid", "type"),
	[METRIC_ACTIVE_HANDLES_TOTAL] = STANDING("nodejs_active_handles_total",
		"libuv handles of all types that keep an event loop alive, but for timers.", "pid"),
	[METRIC_ACTIVE_REQUESTS] = STANDING("nodejs_active_requests_total",
		"libuv requests under way.", "pid"),
	[METRIC_LAG] = STANDING("nodejs_eventloop_lag_seconds",
		"How late a timer would have fired, on average, since the last reading.",
		"pid", "thread"),
	[METRIC_LAG_MIN] = STANDING("nodejs_eventloop_lag_min_seconds",
		"The least of the event loop's lag in the last 30 to 60 seconds.", "pid", "thread"),
	[METRIC_LAG_MAX] = STANDING("nodejs_eventloop_lag_max_seconds",
		"The greatest of the event loop's lag in the last 30 to 60 seconds.",
		"pid", "thread"),
	[METRIC_LAG_MEAN] = STANDING("nodejs_eventloop_lag_mean_seconds",
		"The mean of the event loop's lag in the last 30 to 60 seconds.", "pid", "thread"),
	[METRIC_LAG_STDDEV] = STANDING("nodejs_eventloop_lag_stddev_seconds",
		"The standard deviation of the event loop's lag in the last 30 to 60 seconds.",
		"pid", "thread"),
	[METRIC_LAG_P50] = STANDING("nodejs_eventloop_lag_p50_seconds",
		"The median of the event loop's lag in the last 30 to 60 seconds.",
		"pid", "thread"),
	[METRIC_LAG_P90] = STANDING("nodejs_eventloop_lag_p90_seconds",
		"The 90th percentile of the event loop's lag in the last 30 to 60 seconds.",
		"pid", "thread"),
	[METRIC_LAG_P99] = STANDING("nodejs_eventloop_lag_p99_seconds",
		"The 99th percentile of the event loop's lag in the last 30 to 60 seconds.",
		"pid", "thread"),

	[METRIC_CPU_QUOTA] = GAUGE("nodeprof_cpu_quota_cores",
		"The CPU quota of the target's cgroup. Absent where it has none.", "pid"),
	[METRIC_CPU_PERIODS] = COUNTER("nodeprof_cpu_periods_total",
		"Periods of the quota in which the target's cgroup ran.", "pid"),
	[METRIC_CPU_THROTTLED_PERIODS] = COUNTER("nodeprof_cpu_throttled_periods_total",
		"Periods in which the target's cgroup used up its quota and was held back.", "pid"),
	[METRIC_CPU_WAIT] = COUNTER("nodeprof_cpu_wait_seconds_total",
		"Time that the main thread could have run, but waited for a CPU.", "pid"),
	[METRIC_THREAD_POOL_FULL] = COUNTER("nodeprof_thread_pool_full_seconds_total",
		"Time that work was waiting for a thread of libuv's pool.", "pid"),
	[METRIC_OUTPUT_FULL] = COUNTER("nodeprof_output_full_seconds_total",
		"Time that the pipe or socket behind an output stream had no room.", "pid", "stream"),

	[METRIC_TARGET_UP] = GAUGE("nodeprof_target_up",
		"1 while the process is watched, 0 once it has ended.", "pid"),
	[METRIC_TARGET_CPU] = COUNTER("nodeprof_target_cpu_seconds_total",
		"CPU time that the targets used while they were watched."),
	[METRIC_PROBE_UP] = GAUGE("nodeprof_probe_up",
		"1 while the hook is attached, 0 when it failed or was detached.", "event", "hook"),
	[METRIC_MEASURED] = GAUGE("nodeprof_measured_ratio",
		"Share of an event that is measured in full; 1 unless it gives way to the budget.",
		"pid", "event"),
	[METRIC_SAMPLES] = COUNTER("nodeprof_samples_total",
		"CPU samples taken."),
	[METRIC_LOST_SAMPLES] = COUNTER("nodeprof_lost_samples_total",
		"Stack samples that could not be kept."),
	[METRIC_UNRESOLVED_FRAMES] = COUNTER("nodeprof_unresolved_frames_total",
		"Frames of counted stacks that could not be named."),
	[METRIC_OVERHEAD] = COUNTER("nodeprof_overhead_seconds_total",
		"CPU time that nodeprof cost, in its probes and in the agent."),
	[METRIC_DROPPED] = COUNTER("nodeprof_dropped_total",
		"Things that nodeprof could not measure or keep.", "reason"),
};
/* clang-format on */

int metric_label_index(enum metric_id metric, const char *label)
{
	for (int i = 0; metric_catalog[metric].labels[i]; i++)
		if (strcmp(metric_catalog[metric].labels[i], label) == 0)
			return i;
	return -1;
}

bool metric_is_of_process(enum metric_id metric)
{
	return metric_label_index(metric, LABEL_PID) >= 0;
}
