/*
 * The figures of each statement. Its calls are counted exactly, but whose they are is only sampled,
 * and after a fix there may be no reason to sample.
 */
#include "model/labels.h"
#include "report/diff/reader.h"
#include "report/summary.h"

static struct owner statement_of(const struct series_name *name)
{
	return (struct owner){ name->service, .statement = series_label(name, LABEL_DB_TEXT) };
}

static void read_calls(struct reader *reader, const struct series *series)
{
	struct series_name name = metrics_name(reader->metrics, series);
	double count = series->histogram ? (double)series->histogram->count : 0;

	if (!count || series_is_held(&name))
		return;
	add_latencies(reader, MEASURE_STATEMENT_P50, statement_of(&name), series->histogram);
	add_to_rate(figure_of(reader, MEASURE_STATEMENT_FAILED, statement_of(&name)),
		    series_is_failure(&name) ? count : 0, count);
}

static void read_samples(struct reader *reader, const struct series *series)
{
	struct series_name name = metrics_name(reader->metrics, series);
	struct owner owner = statement_of(&name);
	struct words route = route_of(&name);

	figure_of(reader, MEASURE_STATEMENT_CALLS, owner)->sampled += series->value;
	owner.route = route.text;
	if (*route.text)
		figure_of(reader, MEASURE_ROUTE_CALLS, owner)->sampled += series->value;
}

void read_statements(struct reader *reader)
{
	struct latencies statements;

	if (summarize_latencies(reader->metrics, METRIC_DB_STATEMENT, BY(LABEL_DB_TEXT, LABEL_HELD),
				&statements))
		reader->out_of_memory = true;
	/* The costliest is named first, and so comes first. */
	vec_for_each(statement, &statements.rows)
		if (!series_is_held(&statement->name))
			figure_of(reader, MEASURE_STATEMENT_CALLS, statement_of(&statement->name));
	vec_free(&statements.rows);
	for_each_series_of(METRIC_DB_STATEMENT, series, reader->metrics)
		read_calls(reader, series);
	for_each_series_of(METRIC_DB_ROUTE_CALLS, series, reader->metrics)
		read_samples(reader, series);
}

static double count_of(const struct figure *latency)
{
	return latency && latency->durations ? (double)latency->durations->count : 0;
}

static double calls_of(const struct reader *reader, const struct measure *measure)
{
	return count_of(related_figure(reader, measure, MEASURE_STATEMENT_P50, false, true));
}

/* Without a sample of the route's, all of the statement's calls may be its own. */
static void estimate_for_route(const struct reader *reader, struct measure *measure)
{
	const struct figure *all =
		related_figure(reader, measure, MEASURE_STATEMENT_CALLS, false, true);
	struct figure *figure = &measure->sides[reader->side];
	double calls = calls_of(reader, measure);
	double share = all && figure->sampled > 0 ? figure->sampled / all->sampled : 1;

	set_rate(figure, share * calls,
		 count_of(related_figure(reader, measure, MEASURE_P50, true, false)));
	figure->is_bound = !figure->sampled && calls;
	/* A share is only as certain as its samples are many. */
	if (share < 1 && figure->value > 0)
		figure->frequency =
			(struct frequency){ figure->sampled, figure->sampled / figure->value };
}

void estimate_calls(struct reader *reader)
{
	for (enum measure_id id = MEASURE_ROUTE_CALLS; id <= MEASURE_STATEMENT_CALLS; id++) {
		table_for_each(struct measure, measure, &reader->measures->table) {
			const struct figure *all =
				related_figure(reader, measure, MEASURE_DB_CALLS, false, false);

			if (measure->key.id != id)
				continue;
			if (!all)
				measure->sides[reader->side].is_known = false;
			else if (id == MEASURE_ROUTE_CALLS)
				estimate_for_route(reader, measure);
			else
				set_rate(&measure->sides[reader->side], calls_of(reader, measure),
					 all->frequency.size);
		}
	}
}
