#include "report/findings/rules/outcomes.h"

#include "report/words.h"

#define CRITICAL_FAILED_SHARE 0.5
#define CRITICAL_FAILURES 5

enum severity severity_of_failures(uint64_t count, double share)
{
	return share >= CRITICAL_FAILED_SHARE && count >= CRITICAL_FAILURES ? SEVERITY_CRITICAL
									    : SEVERITY_WARNING;
}

void answers_add(struct answers *answers, const struct latency *row, bool is_failure)
{
	answers->count += row->count;
	if (!is_failure)
		return;
	answers->failed += row->count;
	if (!answers->commonest_failure || row->count > answers->commonest_failure->count)
		answers->commonest_failure = row;
}

bool failure_finding(enum rule rule, const struct answers *answers, struct finding *finding)
{
	const struct latency *commonest = answers->commonest_failure;
	double share = share_of(answers->failed, answers->count);

	if (share < FAILED_SHARE)
		return false;
	*finding = (struct finding){ rule,
				     severity_of_failures(answers->failed, share),
				     share,
				     { commonest->name.service },
				     .count = answers->failed,
				     .out_of = answers->count,
				     .has_other_statuses = commonest->count < answers->failed,
				     .share = share };
	return true;
}

void inquiry_latencies(const struct inquiry *inquiry, enum metric_id metric, const char *const *by,
		       struct latencies *latencies)
{
	if (summarize_latencies(inquiry->metrics, metric, by, latencies))
		inquiry->findings->out_of_memory = true;
}

/* Below the findings that may be their cause, and among themselves by the time that they took. */
struct finding slow_finding(enum rule rule, const struct latency *row, const struct latencies *all)
{
	return (struct finding){ rule,
				 SEVERITY_WARNING,
				 FAILED_SHARE * share_of(row->sum_ns, all->rows.items[0].sum_ns),
				 { row->name.service },
				 .count = row->count,
				 .total_ns = row->sum_ns,
				 .longest_ns = row->max_ns,
				 .p50_ns = row->p50_ns,
				 .p99_ns = row->p99_ns };
}
