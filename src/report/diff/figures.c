#include "report/diff/figures.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "model/labels.h"
#include "report/diff/reader.h"
#include "report/summary.h"

static double minutes_watched(const struct reader *reader, const char *service)
{
	return (double)recording_covered_time(reader->recording, service, 0) / MINUTE;
}

static void read_stalls(struct reader *reader, const char *service, const struct stalls *stalls)
{
	double minutes = minutes_watched(reader, service);
	struct histogram lengths = { 0 };

	vec_for_each(each, &stalls->events) {
		const struct process *process =
			recording_find_process(reader->recording, (*each)->pid);
		struct observations one = one_observation((*each)->duration_ns);

		if (process && strcmp(process->service, service) == 0 && !stall_is_job(*each))
			histogram_add(&lengths, &one);
	}
	if (!minutes || !(lengths.count || was_measured(reader, service, "stall")))
		return;
	for (enum measure_id id = MEASURE_STALLS; id <= MEASURE_LONGEST_STALL; id++) {
		struct figure *figure = figure_of(reader, id, (struct owner){ service });

		set_rate(figure, (double)lengths.count, minutes);
		add_durations(reader, figure, &lengths);
	}
	figure_of(reader, MEASURE_STALLED, (struct owner){ service })->value = fmin(
		1, share_of(lengths.sum_ns, recording_process_time(reader->recording, service, 0)));
	figure_of(reader, MEASURE_LONGEST_STALL, (struct owner){ service })->value =
		(double)lengths.max_ns;
}

static double count_calls(const struct reader *reader, enum metric_id metric, const char *service)
{
	struct series_name calls = not_held(metric);

	calls.service = service;
	return (double)total_latency(reader->metrics, &calls).count;
}

static void read_counts(struct reader *reader, const char *service)
{
	double requests = count_calls(reader, METRIC_HTTP_SERVER_DURATION, service);
	double minutes = minutes_watched(reader, service);

	if (was_measured(reader, service, "http.server") || requests)
		set_rate(figure_of(reader, MEASURE_REQUESTS, (struct owner){ service }), requests,
			 60 * minutes);
	if (was_measured(reader, service, "http.client")) {
		double all = count_calls(reader, METRIC_HTTP_CLIENT_DURATION, service);
		double rpc = count_calls(reader, METRIC_RPC_CLIENT_DURATION, service);

		set_rate(figure_of(reader, MEASURE_HTTP_CALLS, (struct owner){ service }),
			 fmax(all - rpc, 0), requests);
		set_rate(figure_of(reader, MEASURE_RPC_CALLS, (struct owner){ service }), rpc,
			 requests);
		set_rate(figure_of(reader, MEASURE_FAILED_CALLS, (struct owner){ service }),
			 metrics_sum(reader->metrics, SERIES(METRIC_CLIENT_FAILURES, service)),
			 minutes);
	}
	if (was_measured(reader, service, "db"))
		set_rate(figure_of(reader, MEASURE_DB_CALLS, (struct owner){ service }),
			 count_calls(reader, METRIC_DB_STATEMENT, service), requests);
	if (metrics_has(reader->metrics, SERIES(METRIC_ERRORS, service)))
		set_rate(figure_of(reader, MEASURE_ERRORS, (struct owner){ service }),
			 metrics_sum(reader->metrics, SERIES(METRIC_ERRORS, service)), minutes);
}

static void read_services(struct reader *reader)
{
	struct table seen = SET_OF(const char *);
	struct stalls stalls;

	reader->out_of_memory |= summarize_stalls(reader->recording, &stalls) != 0;
	vec_for_each(process, &reader->recording->processes)
		reader->out_of_memory |= !table_get(&seen, &process->service);
	table_for_each(const char *, service, &seen) {
		read_counts(reader, *service);
		read_stalls(reader, *service, &stalls);
	}
	table_free(&seen);
	vec_free(&stalls.events);
}

bool has_figures(const struct recording *recording)
{
	return metrics_has(&recording->metrics, SERIES(METRIC_PROBE_UP, NULL));
}

int figures_read(struct measures *measures, const struct recording *const sides[DIFF_SIDES])
{
	struct reader reader = { measures,
				 .names_services = has_several_services(sides[DIFF_BEFORE]) ||
						   has_several_services(sides[DIFF_AFTER]) };

	for (reader.side = 0; reader.side < DIFF_SIDES; reader.side++) {
		reader.recording = sides[reader.side];
		reader.metrics = &reader.recording->metrics;
		read_services(&reader);
		read_routes(&reader);
		read_statements(&reader);
		read_memory(&reader);
	}
	for (reader.side = 0; reader.side < DIFF_SIDES; reader.side++)
		estimate_calls(&reader);
	free(reader.spare.durations);
	return reader.out_of_memory ? -ENOMEM : 0;
}
