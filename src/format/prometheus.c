#include "format/prometheus.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"

/* What starts every line of one series, after its name. */
struct line_start {
	const char *prefix;
	const struct metric *metric;
	struct series_name name;
};

static void write_label_value(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		uint32_t c = 0;
		size_t length = utf8_decode(text, &c);

		if (c == '"' || c == '\\' || c == '\n') {
			putc_unlocked('\\', out);
			putc_unlocked(c == '\n' ? 'n' : *text, out);
		} else if (c < 0x20 || (c >= 0x7f && c < 0xa0)) {
			fprintf(out, "%%%02X", (unsigned char)*text);
			length = 1;
		} else {
			for (size_t i = 0; i < length; i++)
				putc_unlocked(text[i], out);
		}
		text += length;
	}
	putc_unlocked('"', out);
}

/* Leaves the braces open. To Prometheus an empty label is no label. */
static void begin_line(FILE *out, const struct line_start *start, const char *suffix)
{
	fprintf(out, "%s%s%s{service=", start->prefix, start->metric->name, suffix);
	write_label_value(out, start->name.service);
	for (size_t i = 0; start->metric->labels[i]; i++) {
		if (!*start->name.labels[i])
			continue;
		putc_unlocked(',', out);
		fputs_unlocked(start->metric->labels[i], out);
		putc_unlocked('=', out);
		write_label_value(out, start->name.labels[i]);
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
			 const char *prefix)
{
	static const char *const types[] = {
		[METRIC_COUNTER] = "counter",
		[METRIC_GAUGE] = "gauge",
		[METRIC_HISTOGRAM] = "histogram",
	};
	const struct metric *metric = &metric_catalog[id];
	struct line_start start = { .prefix = prefix, .metric = metric };

	if (!metrics_has(metrics, SERIES(id, NULL)))
		return;
	fprintf(out, "# HELP %s%s %s\n", prefix, metric->name, metric->help);
	fprintf(out, "# TYPE %s%s %s\n", prefix, metric->name, types[metric->type]);
	table_for_each(const struct series, series, &metrics->series) {
		if (series->key.metric != id)
			continue;
		start.name = metrics_name(metrics, series);
		if (series->histogram) {
			write_histogram(out, &start, series->histogram);
		} else {
			begin_line(out, &start, "");
			end_line(out, series->value);
		}
	}
}

void prometheus_write_text(FILE *out, const struct metrics *metrics, const char *prefix)
{
	for (enum metric_id id = 0; id < METRIC_COUNT; id++)
		write_family(out, metrics, id, prefix ? prefix : "");
}

int prometheus_write(FILE *out, const struct recording *recording,
		     const struct write_options *options, struct error *error)
{
	(void)error;
	prometheus_write_text(out, &recording->metrics, options ? options->metric_prefix : NULL);
	return 0;
}
