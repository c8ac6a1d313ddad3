/* The figures of each route. Requests that are held on purpose count in none. */
#include "model/labels.h"
#include "report/diff/reader.h"
#include "report/summary.h"

static void read_outcomes(struct reader *reader, const struct series *series)
{
	struct series_name name = metrics_name(reader->metrics, series);
	struct words route = route_of(&name);
	struct owner owner = { name.service, route.text };
	double count = series->histogram ? (double)series->histogram->count : series->value;
	bool has_failed = name.metric == METRIC_HTTP_UNANSWERED || series_is_failure(&name);

	if (series_is_held(&name) || !(count > 0))
		return;
	if (name.metric == METRIC_HTTP_SERVER_DURATION && series->histogram)
		add_latencies(reader, MEASURE_P50, owner, series->histogram);
	/* A gRPC call is among the HTTP requests too, as one that went well. */
	add_to_rate(figure_of(reader, MEASURE_FAILED, owner), has_failed ? count : 0,
		    name.metric == METRIC_RPC_SERVER_DURATION ? 0 : count);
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
	figure = figure_of(reader, MEASURE_ROUTE_CPU,
			   (struct owner){ name->service, route_of(name).text });
	figure->is_bound = !ns;
	figure->value = (ns ?: (double)period_ns) / (double)route->count;
	figure->frequency = (struct frequency){ ns / (double)period_ns,
						(double)route->count / (double)period_ns };
}

void read_routes(struct reader *reader)
{
	static const enum metric_id outcomes[] = { METRIC_HTTP_SERVER_DURATION,
						   METRIC_HTTP_UNANSWERED,
						   METRIC_RPC_SERVER_DURATION };
	bool has_cpu = metrics_has(reader->metrics, SERIES(METRIC_ROUTE_CPU, NULL));
	struct latencies routes;

	if (summarize_latencies(reader->metrics, METRIC_HTTP_SERVER_DURATION,
				BY(LABEL_METHOD, LABEL_ROUTE, LABEL_HELD), &routes))
		reader->out_of_memory = true;
	/* Rows come in the order in which their routes were first named: the costliest first. */
	vec_for_each(route, &routes.rows) {
		if (series_is_held(&route->name))
			continue;
		figure_of(reader, MEASURE_P50,
			  (struct owner){ route->name.service, route_of(&route->name).text });
		if (has_cpu)
			read_route_cpu(reader, route);
	}
	vec_free(&routes.rows);
	array_for_each(metric, outcomes)
		for_each_series_of(*metric, series, reader->metrics)
			read_outcomes(reader, series);
}
