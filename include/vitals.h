/* What holds a process back from outside: its CPU quota, the host, and the reader of its output. */
#pragma once

#include "core.h"

/* Of the cgroups above a process, the nearest so many that have a quota. */
#define MAX_QUOTAS 4

enum output_stream {
	OUTPUT_STDOUT,
	OUTPUT_STDERR,
	OUTPUT_STREAM_COUNT,
};

struct quota {
	uint64_t cgroup; /* its serial number; 0 in an unused entry */
	uint64_t quota_ns, period_ns;
	uint32_t periods, throttled_periods; /* so far */
};

struct vitals_record {
	struct record record;
	struct quota quotas[MAX_QUOTAS];
	uint64_t queued_ns; /* that its main thread has waited for a CPU so far */
	bool is_full[OUTPUT_STREAM_COUNT];
};
