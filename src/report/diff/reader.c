#include "report/diff/reader.h"

struct figure *figure_of(struct reader *reader, enum measure_id id, struct owner owner)
{
	struct strings *strings = &reader->measures->strings;
	struct measure_key key = {
		id, strings_intern(strings, reader->names_services ? owner.service : ""),
		strings_intern(strings, owner.route), strings_intern(strings, owner.statement)
	};
	struct measure *measure = NULL;

	if (key.service != STRING_FAILED && key.route != STRING_FAILED &&
	    key.statement != STRING_FAILED)
		measure = table_get(&reader->measures->table, &key);
	reader->out_of_memory |= !measure;
	if (!measure)
		return &reader->spare;
	measure->sides[reader->side].is_known = true;
	return &measure->sides[reader->side];
}

const struct figure *related_figure(const struct reader *reader, const struct measure *like,
				    enum measure_id id, bool of_route, bool of_statement)
{
	struct measure_key key = { id, like->key.service, of_route ? like->key.route : 0,
				   of_statement ? like->key.statement : 0 };
	const struct measure *measure = table_find(&reader->measures->table, &key);

	return measure && measure->sides[reader->side].is_known ? &measure->sides[reader->side]
								: NULL;
}

void add_durations(struct reader *reader, struct figure *figure, const struct histogram *durations)
{
	figure->durations = figure->durations ?: calloc(1, sizeof(*durations));
	if (figure->durations)
		histogram_merge(figure->durations, durations);
	else
		reader->out_of_memory = true;
}

void add_latencies(struct reader *reader, enum measure_id p50, struct owner owner,
		   const struct histogram *durations)
{
	for (enum measure_id id = p50; id <= p50 + 1; id++) {
		struct figure *figure = figure_of(reader, id, owner);

		add_durations(reader, figure, durations);
		if (figure->durations)
			figure->value = (double)histogram_quantile(figure->durations,
								   measure_kinds[id].quantile);
	}
}

void set_rate(struct figure *figure, double count, double size)
{
	figure->frequency = (struct frequency){ count, size };
	figure->value = size > 0 ? count / size : 0;
	figure->is_known = size > 0;
}

void add_to_rate(struct figure *figure, double count, double size)
{
	set_rate(figure, figure->frequency.count + count, figure->frequency.size + size);
}

bool was_measured(const struct reader *reader, const char *service, const char *event)
{
	return metrics_sum(reader->metrics, SERIES(METRIC_PROBE_UP, service, event)) > 0;
}

struct words route_of(const struct series_name *name)
{
	const char *route = series_label(name, LABEL_ROUTE);

	if (series_label(name, LABEL_RPC_METHOD))
		return words_of("POST /%s", series_label(name, LABEL_RPC_METHOD));
	return *route ? words_of("%s %s", series_label(name, LABEL_METHOD), route)
		      : (struct words){ "" };
}
