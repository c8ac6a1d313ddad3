/* Processes that ended, and those that were started in their place: one finding a service. */
#include <math.h>
#include <string.h>

#include "report/findings/rules/rules.h"

/* Restarts in a row, where no exit was a failure, for a warning; with one more it is critical. */
#define SUSPICIOUS_ROW 2
/* Over less time, memory shows only how a process starts. */
#define SHORTEST_MEMORY_TREND (5 * SECOND)

struct ends {
	const char *service; /* interned, so that the pointer is a key */
	uint64_t exits, failures, restarts, longest_row;
	const struct event *latest, *latest_failure;
};

static void count_event(struct ends *ends, const struct event *event)
{
	if (strcmp(event->name, "restart") == 0) {
		ends->restarts++;
		ends->longest_row =
			MAX(ends->longest_row,
			    (uint64_t)event_number(event, RESTART_IN_A_ROW, FIELD_INTEGER));
		return;
	}
	ends->exits++;
	ends->latest = event;
	if (exit_is_failure(event)) {
		ends->failures++;
		ends->latest_failure = event;
	}
}

static enum severity severity_of(const struct ends *ends)
{
	/* One that was gone in a moment, and for good, is as likely to have been a tool. */
	if (ends->failures)
		return event_number(ends->latest_failure, EXIT_UNWATCHED, FIELD_BOOLEAN) &&
				       !ends->restarts
			       ? SEVERITY_WARNING
			       : SEVERITY_CRITICAL;
	if (ends->longest_row < SUSPICIOUS_ROW ||
	    exit_reason_of(ends->latest) == EXIT_REASON_TERMINATED)
		return SEVERITY_NOTICE;
	return ends->longest_row > SUSPICIOUS_ROW ? SEVERITY_CRITICAL : SEVERITY_WARNING;
}

static void add_memory_trend(const struct inquiry *inquiry, struct finding *finding)
{
	const struct series *memory =
		process_series(inquiry, METRIC_PROCESS_RESIDENT_MEMORY, &finding->subject);
	const struct trend *trend = memory ? trend_of(&inquiry->trends, memory) : NULL;

	if (!trend || trend->last_time - trend->first_time < SHORTEST_MEMORY_TREND)
		return;
	finding->earlier = to_uint64(trend->first);
	finding->latest = to_uint64(trend->last);
	finding->period_ns = trend->last_time - trend->first_time;
}

static void judge_service(const struct inquiry *inquiry, const struct ends *ends)
{
	const struct event *event = ends->latest_failure ?: ends->latest;
	struct finding finding = {
		.severity = severity_of(ends),
		.weight = INFINITY,
		.subject = subject_of_process(inquiry, event->pid),
		.reason = exit_reason_name(exit_reason_of(event)),
		.count = ends->failures ?: ends->exits,
		.restarts = ends->restarts,
		.in_a_row = ends->longest_row,
		.stack = event->stack,
		.event = event,
	};

	finding.rule = finding.severity == SEVERITY_NOTICE ? RULE_PROCESS_ENDED : RULE_PROCESS_DIED;
	if (ends->failures)
		add_memory_trend(inquiry, &finding);
	findings_add(inquiry->findings, &finding);
}

void judge_exits(const struct inquiry *inquiry)
{
	struct table services = TABLE_OF(struct ends, service);

	vec_for_each(event, &inquiry->recording->events) {
		if (strcmp(event->name, "exit") != 0 && strcmp(event->name, "restart") != 0)
			continue;

		const char *service = subject_of_process(inquiry, event->pid).service;
		struct ends *ends = table_get(&services, &service);

		if (ends)
			count_event(ends, event);
		else
			inquiry->findings->out_of_memory = true;
	}
	table_for_each(const struct ends, ends, &services)
		if (ends->exits)
			judge_service(inquiry, ends);
	table_free(&services);
}
