#include "report/findings/rules/inquiry.h"

#include <stdio.h>

#define LEAST_THROTTLED_PERIODS 5
#define THROTTLED_SHARE 0.1

int inquiry_open(struct inquiry *inquiry, const struct recording *recording,
		 struct findings *findings)
{
	*inquiry = (struct inquiry){ recording, &recording->metrics, .findings = findings };
	return trends_compute(&inquiry->trends, &recording->metrics);
}

void inquiry_close(struct inquiry *inquiry)
{
	trends_free(&inquiry->trends);
}

struct subject subject_of_series(const struct inquiry *inquiry, const struct series *series)
{
	struct series_name name = metrics_name(inquiry->metrics, series);

	return (struct subject){ name.service, series_pid(&name),
				 series_label(&name, LABEL_THREAD) };
}

struct subject subject_of_process(const struct inquiry *inquiry, uint32_t pid)
{
	const struct process *process = recording_find_process(inquiry->recording, pid);

	return (struct subject){ process && *process->service ? process->service : NULL, pid };
}

uint64_t watched_time(const struct inquiry *inquiry, const struct subject *subject)
{
	return recording_covered_time(inquiry->recording, subject->pid ? NULL : subject->service,
				      subject->pid);
}

const struct series *process_series(const struct inquiry *inquiry, enum metric_id metric,
				    const struct subject *subject)
{
	char pid[12];

	snprintf(pid, sizeof(pid), "%u", subject->pid);
	return metrics_find(inquiry->metrics, SERIES(metric, subject->service, pid));
}

double process_value(const struct inquiry *inquiry, enum metric_id metric,
		     const struct subject *subject)
{
	const struct series *series = process_series(inquiry, metric, subject);

	return series ? series->value : 0;
}

double throttling_quota(const struct inquiry *inquiry, const struct subject *subject)
{
	double throttled = process_value(inquiry, METRIC_CPU_THROTTLED_PERIODS, subject);

	if (throttled < LEAST_THROTTLED_PERIODS ||
	    throttled < THROTTLED_SHARE * process_value(inquiry, METRIC_CPU_PERIODS, subject))
		return 0;
	return process_value(inquiry, METRIC_CPU_QUOTA, subject);
}
