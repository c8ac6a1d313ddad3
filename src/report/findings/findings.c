#include "report/findings/findings.h"

#include <errno.h>

#include "report/findings/rules/rules.h"

/* The order owes nothing to how the recording was built, so that a saved one gives the same. */
static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	/* Sums that were added up in another order differ in their last digits. */
	float a_weight = (float)a->weight, b_weight = (float)b->weight;

	if (a->severity != b->severity)
		return COMPARE(b->severity, a->severity);
	if (a_weight != b_weight)
		return COMPARE(b_weight, a_weight);
	if (a->rule != b->rule)
		return COMPARE(a->rule, b->rule);
	if (a->subject.pid != b->subject.pid)
		return COMPARE(a->subject.pid, b->subject.pid);
	return a->count != b->count ? COMPARE(b->count, a->count)
				    : COMPARE(finding_identity(a), finding_identity(b));
}

int findings_collect(const struct recording *recording, struct findings *findings)
{
	static void (*const judges[])(const struct inquiry *inquiry) = {
		judge_exits,	  judge_loops, judge_memory,  judge_resources,
		judge_requests,	  judge_peers, judge_grpc,    judge_causes,
		judge_statements, judge_code,  judge_startup, judge_blind_spots,
	};
	struct inquiry inquiry;

	*findings = (struct findings){ 0 };
	if (inquiry_open(&inquiry, recording, findings))
		findings->out_of_memory = true;
	else
		array_for_each(judge, judges)
			(*judge)(&inquiry);
	inquiry_close(&inquiry);
	vec_sort(&findings->list, compare_findings);
	return findings->out_of_memory ? -ENOMEM : 0;
}
