/* One thread's heap and event loop, as the `memory` event follows them. */
#pragma once

#include "events/memory/lag.h"
#include "events/memory/thresholds.h"
#include "family/family.h"
#include "model/census_digest.h"
#include "v8/usage.h"
#include "v8/uv_handles.h"

struct heap {
	uint32_t tid;
	char thread[24]; /* "main" or "worker-N" */
	struct v8_meter meter;
	uint64_t cpu_ns, read_cpu_ns; /* its thread's: the latest, and that at the last reading */

	uint64_t read_at; /* 0 while `usage` is not known */
	struct v8_usage usage;
	bool is_busy;  /* so that it is polled for major collections */
	bool is_stale; /* its last reading met a collection */
	bool has_news; /* since its gauges were last set */

	/* After the latest major collection or census; 0 before the first. */
	uint64_t live, live_external;
	/* Buffers are freed a little after the collection that found them dead. */
	uint64_t settles_at, settling_live, settling_external;

	struct uv_loop_counts loop;
	bool has_loop;
	uint64_t loop_cpu_ns, loop_due;

	struct lag lag;
	bool has_lag, had_lag; /* it is measured; and it was not 0 at the last flush */
	double blocked;	       /* seconds of the stall in progress */

	struct thresholds thresholds;
	uint64_t young_counts_at;
	struct census_digest *census; /* the latest, or NULL */
	uint64_t census_at;
};

void heap_free(struct heap *heap);

/* Reads what may have changed. Unless `is_exact`, that of a thread that has hardly run can wait. */
void heap_update(struct heap *heap, struct tracee *tracee, uint64_t now, bool is_exact);
/* Looks only for the end of a major collection. */
void heap_poll(struct heap *heap, struct tracee *tracee, uint64_t now);

static inline bool heap_needs_polling(const struct heap *heap)
{
	return heap->is_busy || heap->is_stale || heap->settles_at;
}
