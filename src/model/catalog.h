/* Every metric, declared as data. Names and labels are a promise to users: add, never change. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define METRIC_MAX_LABELS 5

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
	const char *labels[METRIC_MAX_LABELS + 1]; /* besides `service`; NULL ends them */
	const uint64_t *classic_bounds_us;	   /* 0 ends them */
};

enum metric_id {
	METRIC_GC_DURATION,

	METRIC_HTTP_SERVER_DURATION,
	METRIC_HTTP_SERVER_REQUESTS,
	METRIC_HTTP_QUEUE,
	METRIC_HTTP_CLIENT_DURATION,
	METRIC_HTTP_CLIENT_REQUESTS,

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

	METRIC_NODE_VERSION,
	METRIC_PROCESS_CPU,
	METRIC_PROCESS_CPU_USER,
	METRIC_PROCESS_CPU_SYSTEM,
	METRIC_PROCESS_RESIDENT_MEMORY,
	METRIC_PROCESS_VIRTUAL_MEMORY,
	METRIC_PROCESS_START_TIME,
	METRIC_PROCESS_OPEN_FDS,
	METRIC_PROCESS_MAX_FDS,

	METRIC_TARGET_UP,
	METRIC_TARGET_CPU,
	METRIC_PROBE_UP,
	METRIC_SAMPLES,
	METRIC_LOST_SAMPLES,
	METRIC_UNRESOLVED_FRAMES,
	METRIC_OVERHEAD,
	METRIC_DROPPED,

	METRIC_COUNT,
};

extern const struct metric metric_catalog[METRIC_COUNT];
