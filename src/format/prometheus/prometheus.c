#include "format/prometheus/prometheus.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "format/prometheus/label_set.h"

/* What starts every line of one series. */
struct line_start {
	const char *prefix;
	const struct metric *metric;
	struct label_set labels;
};

static bool needs_backslash(char byte)
{
	return byte == '"' || byte == '\\';
}

/* Leaves the braces open. */
static void begin_line(FILE *out, const struct line_start *start, const char *suffix)
{
	fputs_unlocked(start->prefix, out);
	fputs_unlocked(start->metric->name, out);
	fputs_unlocked(suffix, out);
	for (size_t i = 0; i < start->labels.count; i++) {
		putc_unlocked(i ? ',' : '{', out);
		fputs_unlocked(start->labels.names[i], out);
		fputs_unlocked("=\"", out);
		for (const char *byte = start->labels.values[i]; *byte; byte++) {
			if (needs_backslash(*byte))
				putc_unlocked('\\', out);
			putc_unlocked(*byte, out);
		}
		putc_unlocked('"', out);
	}
}

static void end_line(FILE *out, double value)
{
	if (isnan(value))
		fputs("} NaN\n", out);
	else if (isinf(value))
		fputs(value > 0 ? "} +Inf\n" : "} -Inf\n", out);
	else
		fprintf(out, value == floor(value) ? "} %.0f\n" : "} %.15g\n", value);
}

static void write_histogram(FILE *out, const struct line_start *start,
			    const struct histogram *histogram)
{
	for (const uint64_t *bound = start->metric->classic_bounds_us; *bound; bound++) {
		begin_line(out, start, "_bucket");
		fprintf(out, ",le=\"%g\"} %" PRIu64 "\n", to_seconds(*bound * MICROSECOND),
			histogram_count_up_to(histogram, *bound * MICROSECOND));
	}
	begin_line(out, start, "_bucket");
	fprintf(out, ",le=\"+Inf\"} %" PRIu64 "\n", histogram->count);
	begin_line(out, start, "_sum");
	end_line(out, to_seconds(histogram->sum_ns));
	begin_line(out, start, "_count");
	fprintf(out, "} %" PRIu64 "\n", histogram->count);
}

static void write_family(FILE *out, const struct metrics *metrics, enum metric_id id,
			 const struct write_options *options)
{
	static const char *const types[] = {
		[METRIC_COUNTER] = "counter",
		[METRIC_GAUGE] = "gauge",
		[METRIC_HISTOGRAM] = "histogram",
	};
	const struct metric *metric = &metric_catalog[id];
	const char *prefix = prometheus_prefix(options);
	struct line_start start = { .prefix = prefix, .metric = metric };

	if (metric->is_private || !metrics_has(metrics, SERIES(id, NULL)))
		return;
	fprintf(out, "# HELP %s%s %s\n", prefix, metric->name, metric->help);
	fprintf(out, "# TYPE %s%s %s\n", prefix, metric->name, types[metric->type]);
	table_for_each(const struct series, series, &metrics->series) {
		struct series_name name;

		if (series->key.metric != id)
			continue;
		name = metrics_name(metrics, series);
		label_set_fill(&start.labels, &name, options);
		if (series->histogram) {
			write_histogram(out, &start, series->histogram);
		} else {
			begin_line(out, &start, "");
			end_line(out, series->value);
		}
	}
}

void prometheus_write_text(FILE *out, const struct metrics *metrics,
			   const struct write_options *options)
{
	for (enum metric_id id = 0; id < METRIC_COUNT; id++)
		write_family(out, metrics, id, options);
}

size_t prometheus_text_size(const struct series_name *name, const struct write_options *options)
{
	const struct metric *metric = &metric_catalog[name->metric];
	size_t line = strlen(prometheus_prefix(options)) + strlen(metric->name) +
		      strlen("_bucket,le=\"0.00025\"} 1000000000000\n");
	size_t lines = metric->type == METRIC_HISTOGRAM ? 3 : 1; /* +Inf, the sum and the count */
	struct label_set labels;

	label_set_fill(&labels, name, options);
	for (size_t i = 0; i < labels.count; i++) {
		line += strlen(labels.names[i]) + strlen(",=\"\"");
		for (const char *byte = labels.values[i]; *byte; byte++)
			line += 1 + needs_backslash(*byte);
	}
	for (const uint64_t *bound = metric->classic_bounds_us; bound && *bound; bound++)
		lines++;
	return lines * line;
}

int prometheus_write(FILE *out, const struct recording *recording,
		     const struct write_options *options, struct error *error)
{
	(void)error;
	prometheus_write_text(out, &recording->metrics, options);
	return 0;
}
