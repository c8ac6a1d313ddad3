#include "report/diff/figures.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "model/labels.h"
#include "report/findings/findings.h"
#include "report/summary.h"
#include "report/trends.h"

#define MINUTE (60 * SECOND)
#define SHORTEST_GROWTH (4 * SECOND)

/* Reads one side. */
struct reader {
	struct measures *measures;
	const struct recording *recording;
	const struct metrics *metrics;
	enum diff_side side;
	/* Where each side has one service, they are the same one, whatever they are called. */
	bool names_services;
	bool out_of_memory;
	struct figure spare; /* takes what there was no memory for */
};

/* Makes it, and calls it known. The pointer holds until the next call. */
static struct figure *figure_of(struct reader *reader, enum measure_id id, const char *service,
				const char *subject)
{
	struct strings *strings = &reader->measures->strings;
	struct measure wanted = { { id,
				    strings_intern(strings, reader->names_services ? service : ""),
				    strings_intern(strings, subject) } };
	struct measure *measure = NULL;

	if (wanted.key.service != STRING_FAILED && wanted.key.subject != STRING_FAILED)
		measure = table_get(&reader->measures->table, &wanted.key);
	reader->out_of_memory |= !measure;
	if (!measure)
		return &reader->spare;
	measure->sides[reader->side].is_known = true;
	return &measure->sides[reader->side];
}

static void add_durations(struct reader *reader, struct figure *figure,
			  const struct histogram *durations)
{
	figure->durations = figure->durations ?: calloc(1, sizeof(*durations));
	if (figure->durations)
		histogram_merge(figure->durations, durations);
	else
		reader->out_of_memory = true;
}

static void set_rate(struct figure *figure, double count, double size)
{
	figure->frequency = (struct frequency){ count, size };
	figure->value = size > 0 ? count / size : 0;
	figure->is_known = size > 0;
}

static void raise_to(struct figure *figure, double value)
{
	figure->value = fmax(figure->value, value);
}

static bool was_measured(const struct reader *reader, const char *service, const char *event)
{
	return metrics_sum(reader->metrics, SERIES(METRIC_PROBE_UP, service, event)) > 0;
}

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
		struct figure *figure = figure_of(reader, id, service, "");

		set_rate(figure, (double)lengths.count, minutes);
		add_durations(reader, figure, &lengths);
	}
	figure_of(reader, MEASURE_STALLED, service, "")->value = fmin(
		1, share_of(lengths.sum_ns, recording_process_time(reader->recording, service, 0)));
	figure_of(reader, MEASURE_LONGEST_STALL, service, "")->value = (double)lengths.max_ns;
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
		set_rate(figure_of(reader, MEASURE_REQUESTS, service, ""), requests, 60 * minutes);
	if (was_measured(reader, service, "http.client")) {
		double all = count_calls(reader, METRIC_HTTP_CLIENT_DURATION, service);
		double rpc = count_calls(reader, METRIC_RPC_CLIENT_DURATION, service);

		set_rate(figure_of(reader, MEASURE_HTTP_CALLS, service, ""), fmax(all - rpc, 0),
			 requests);
		set_rate(figure_of(reader, MEASURE_RPC_CALLS, service, ""), rpc, requests);
		set_rate(figure_of(reader, MEASURE_FAILED_CALLS, service, ""),
			 metrics_sum(reader->metrics, SERIES(METRIC_CLIENT_FAILURES, service)),
			 minutes);
	}
	if (metrics_has(reader->metrics, SERIES(METRIC_ERRORS, service)))
		set_rate(figure_of(reader, MEASURE_ERRORS, service, ""),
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

static struct words route_of(const struct series_name *name)
{
	if (series_label(name, LABEL_RPC_METHOD))
		return words_of("POST /%s", series_label(name, LABEL_RPC_METHOD));
	return route_words(series_label(name, LABEL_METHOD), series_label(name, LABEL_ROUTE));
}

static void add_outcomes(struct reader *reader, const struct series_name *name, double count,
			 double failed)
{
	struct figure *figure =
		figure_of(reader, MEASURE_FAILED, name->service, route_of(name).text);

	set_rate(figure, figure->frequency.count + failed, figure->frequency.size + count);
}

/* Its chance is that of the samples, whose rate may differ between the sides. */
static void read_route_cpu(struct reader *reader, const struct latency *route)
{
	int cpu = recording_find_profile(reader->recording, "cpu");
	uint64_t period_ns = cpu < 0 ? 0 : reader->recording->profiles.items[cpu].period_ns;
	const struct series_name *name = &route->name;
	const struct series *used =
		metrics_find(reader->metrics, SERIES(METRIC_ROUTE_CPU, name->service,
						     series_label(name, LABEL_METHOD),
						     series_label(name, LABEL_ROUTE)));
	double ns = used ? used->value * SECOND : 0;
	struct figure *figure;

	if (!period_ns)
		return;
	figure = figure_of(reader, MEASURE_ROUTE_CPU, name->service, route_of(name).text);
	figure->is_bound = !ns;
	figure->value = (ns ?: (double)period_ns) / (double)route->count;
	figure->frequency = (struct frequency){ ns / (double)period_ns,
						(double)route->count / (double)period_ns };
}

static void read_routes(struct reader *reader)
{
	bool has_cpu = metrics_has(reader->metrics, SERIES(METRIC_ROUTE_CPU, NULL));
	struct latencies routes;

	if (summarize_latencies(reader->metrics, METRIC_HTTP_SERVER_DURATION,
				BY(LABEL_METHOD, LABEL_ROUTE, LABEL_HELD), &routes))
		reader->out_of_memory = true;
	vec_for_each(route, &routes.rows) {
		const char *service = route->name.service;
		struct words subject = route_of(&route->name);

		if (series_is_held(&route->name))
			continue;
		figure_of(reader, MEASURE_P50, service, subject.text)->value =
			(double)route->p50_ns;
		figure_of(reader, MEASURE_P99, service, subject.text)->value =
			(double)route->p99_ns;
		if (has_cpu)
			read_route_cpu(reader, route);
	}
	vec_free(&routes.rows);
}

static void read_responses(struct reader *reader)
{
	for_each_series_of(METRIC_HTTP_SERVER_DURATION, series, reader->metrics) {
		struct series_name name = metrics_name(reader->metrics, series);

		if (series_is_held(&name) || !series->histogram || !series->histogram->count)
			continue;
		for (enum measure_id id = MEASURE_P50; id <= MEASURE_P99; id++)
			add_durations(reader,
				      figure_of(reader, id, name.service, route_of(&name).text),
				      series->histogram);
		add_outcomes(reader, &name, (double)series->histogram->count,
			     series_is_failure(&name) ? (double)series->histogram->count : 0);
	}
	/* These are among the requests above, as ones that went well. */
	for_each_series_of(METRIC_RPC_SERVER_DURATION, series, reader->metrics) {
		struct series_name name = metrics_name(reader->metrics, series);

		if (!series_is_held(&name) && series->histogram && series_is_failure(&name))
			add_outcomes(reader, &name, 0, (double)series->histogram->count);
	}
	for_each_series_of(METRIC_HTTP_UNANSWERED, series, reader->metrics) {
		struct series_name name = metrics_name(reader->metrics, series);

		if (!series_is_held(&name) && series->value > 0)
			add_outcomes(reader, &name, series->value, series->value);
	}
}

/* The lowest readings of a heap in the first and the last third of its time. */
struct floors {
	double early, late;
};

static void find_floors(const struct trends *trends, struct floors *floors)
{
	table_for_each(const struct point, point, &trends->metrics->timeline.points) {
		const struct trend *trend = &trends->all[point->key.series];
		uint64_t third = (trend->last_time - trend->first_time) / 3;
		struct floors *floor = &floors[point->key.series];

		if (point->key.time <= trend->first_time + third)
			floor->early =
				floor->early ? fmin(floor->early, point->value) : point->value;
		if (point->key.time >= trend->last_time - third)
			floor->late = floor->late ? fmin(floor->late, point->value) : point->value;
	}
}

/* Young garbage comes and goes above the floor, but old garbage raises that too. */
static void bound_growth(struct figure *figure, const struct floors *floors, uint64_t time)
{
	figure->is_bound = true;
	raise_to(figure, (floors->late - floors->early) * MINUTE / ((double)time * 2 / 3));
}

/* Of the service's heap or process that has most. */
static void read_gauges(struct reader *reader, const struct trends *trends,
			const struct floors *floors)
{
	table_for_each(const struct series, series, &reader->metrics->series) {
		const struct floors *floor = &floors[table_index(&reader->metrics->series, series)];
		const char *service = strings_text(&reader->metrics->strings, series->key.service);
		const struct trend *trend = trend_of(trends, series);
		uint64_t time = trend->last_time - trend->first_time;
		enum metric_id metric = series->key.metric;

		if (metric == METRIC_PROCESS_RESIDENT_MEMORY)
			raise_to(figure_of(reader, MEASURE_RESIDENT, service, ""), trend->peak);
		else if (metric == METRIC_HEAP_LIVE)
			raise_to(figure_of(reader, MEASURE_ALIVE, service, ""), series->value);
		else if ((metric == METRIC_HEAP_USED || metric == METRIC_EXTERNAL_MEMORY) &&
			 time >= SHORTEST_GROWTH)
			bound_growth(figure_of(reader, MEASURE_LEAK, service, ""), floor, time);
	}
}

/* A leak's rate is the one in its finding, which rests on what was alive. */
static void read_leaks(struct reader *reader)
{
	struct findings findings;

	reader->out_of_memory |= findings_collect(reader->recording, &findings) != 0;
	vec_for_each(finding, &findings.list) {
		struct figure *figure;

		if (finding->rule != RULE_MEMORY_GROWTH)
			continue;
		figure = figure_of(reader, MEASURE_LEAK, finding->subject.service, "");
		if (!figure->has_finding)
			*figure = (struct figure){ .is_known = true, .has_finding = true };
		raise_to(figure, 60 * (double)finding->bytes_per_second);
	}
	findings_free(&findings);
}

static void read_memory(struct reader *reader)
{
	struct floors *floors = calloc(reader->metrics->series.count + 1, sizeof(*floors));
	struct trends trends;

	if (trends_compute(&trends, reader->metrics) || !floors) {
		reader->out_of_memory = true;
	} else {
		find_floors(&trends, floors);
		read_gauges(reader, &trends, floors);
		read_leaks(reader);
	}
	trends_free(&trends);
	free(floors);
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
		read_responses(&reader);
		read_memory(&reader);
	}
	free(reader.spare.durations);
	return reader.out_of_memory ? -ENOMEM : 0;
}
