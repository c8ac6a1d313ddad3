/* What the rules for requests served and for calls made have in common. */
#pragma once

#include "report/findings/rules/inquiry.h"

/* Fewer failures than this are no finding. */
#define FAILED_SHARE 0.01

/* The answers of one route, method or statement. */
struct answers {
	uint64_t count, failed;
	const struct latency *commonest_failure;
};

void answers_add(struct answers *answers, const struct latency *row, bool is_failure);
/* Fills in all but what it is about. False where too few of them failed for a finding. */
bool failure_finding(enum rule rule, const struct answers *answers, struct finding *finding);

enum severity severity_of_failures(uint64_t count, double share);
/* As summarize_latencies(), but a failure is noted in the findings. */
void inquiry_latencies(const struct inquiry *inquiry, enum metric_id metric, const char *const *by,
		       struct latencies *latencies);
/* About `row`, which is one of `all`. */
struct finding slow_finding(enum rule rule, const struct latency *row, const struct latencies *all);
