/* What the rules for requests served and for calls made have in common. */
#pragma once

#include "report/findings/rules/inquiry.h"

/* Fewer failures than this are no finding. */
#define FAILED_SHARE 0.01

enum severity severity_of_failures(uint64_t count, double share);
/* As summarize_latencies(), but a failure is noted in the findings. */
void inquiry_latencies(const struct inquiry *inquiry, enum metric_id metric, const char *const *by,
		       struct latencies *latencies);
/* About `row`, which is one of `all`. */
struct finding slow_finding(enum rule rule, const struct latency *row, const struct latencies *all);
