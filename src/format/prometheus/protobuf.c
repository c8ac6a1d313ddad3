#include "format/prometheus/prometheus.h"

#include <math.h>

#include "base/clock.h"
#include "format/prometheus/label_set.h"
#include "format/protobuf.h"
#include "prometheus.pb-c.h"

struct histogram_message {
	Prometheus__Histogram histogram;
	Prometheus__ClassicBucket classic[HISTOGRAM_BUCKETS], *classic_list[HISTOGRAM_BUCKETS];
	Prometheus__Span spans[HISTOGRAM_BUCKETS], *span_list[HISTOGRAM_BUCKETS];
	int64_t deltas[HISTOGRAM_BUCKETS];
};

static void add_classic_buckets(struct histogram_message *message, const struct histogram *from,
				const uint64_t *bounds_us)
{
	size_t count = 0;

	for (; bounds_us[count]; count++) {
		Prometheus__ClassicBucket *bucket = &message->classic[count];

		prometheus__classic_bucket__init(bucket);
		bucket->bound = to_seconds(bounds_us[count] * MICROSECOND);
		bucket->count_up_to = histogram_count_up_to(from, bounds_us[count] * MICROSECOND);
		message->classic_list[count] = bucket;
	}
	message->histogram.n_classic_buckets = count;
	message->histogram.classic_buckets = message->classic_list;
}

/* The lowest bucket reaches down to 0, which makes it the zero bucket. */
static void add_native_buckets(struct histogram_message *message, const struct histogram *from)
{
	Prometheus__Histogram *histogram = &message->histogram;
	Prometheus__Span *span = NULL;
	int next_index = 0;

	histogram->schema = NATIVE_SCHEMA;
	histogram->zero_threshold = exp2(ldexp(histogram_native_index(0), -NATIVE_SCHEMA));
	histogram->zero_count = from->buckets[0];
	histogram->spans = message->span_list;
	histogram->deltas = message->deltas;
	for (uint32_t bucket = 1; bucket < HISTOGRAM_BUCKETS; bucket++) {
		int index = histogram_native_index(bucket);

		if (!from->buckets[bucket])
			continue;
		if (!span || index > next_index) {
			span = &message->spans[histogram->n_spans];
			prometheus__span__init(span);
			span->gap = index - next_index;
			histogram->spans[histogram->n_spans++] = span;
			next_index = index;
		}
		/* Otherwise it is the second half of one that a classic bound splits. */
		if (index == next_index) {
			histogram->deltas[histogram->n_deltas++] = 0;
			span->length++;
			next_index++;
		}
		histogram->deltas[histogram->n_deltas - 1] += (int64_t)from->buckets[bucket];
	}
	for (size_t i = histogram->n_deltas; i > 1; i--)
		histogram->deltas[i - 1] -= histogram->deltas[i - 2];
}

static void write_series(FILE *out, const struct series *from, struct label_set *set)
{
	const struct metric *metric = &metric_catalog[from->key.metric];
	Prometheus__Label labels[MAX_SERIES_LABELS], *label_list[MAX_SERIES_LABELS];
	Prometheus__Family piece = PROMETHEUS__FAMILY__INIT;
	Prometheus__Series series = PROMETHEUS__SERIES__INIT;
	Prometheus__Value value = PROMETHEUS__VALUE__INIT;
	struct histogram_message histogram;

	for (size_t i = 0; i < set->count; i++) {
		prometheus__label__init(label_list[i] = &labels[i]);
		labels[i].name = (char *)set->names[i];
		labels[i].value = set->values[i];
	}
	series.labels = label_list;
	series.n_labels = set->count;
	value.value = from->value;
	if (metric->type == METRIC_HISTOGRAM) {
		prometheus__histogram__init(series.histogram = &histogram.histogram);
		series.histogram->count = from->histogram->count;
		series.histogram->sum = to_seconds(from->histogram->sum_ns);
		add_classic_buckets(&histogram, from->histogram, metric->classic_bounds_us);
		add_native_buckets(&histogram, from->histogram);
	} else if (metric->type == METRIC_COUNTER) {
		series.counter = &value;
	} else {
		series.gauge = &value;
	}
	piece.series = (Prometheus__Series *[]){ &series };
	piece.n_series = 1;
	protobuf_write(out, &piece.base);
}

static int write_family(FILE *out, const struct metrics *metrics, enum metric_id id,
			const struct write_options *options)
{
	static const Prometheus__Type types[] = {
		[METRIC_COUNTER] = PROMETHEUS__TYPE__COUNTER,
		[METRIC_GAUGE] = PROMETHEUS__TYPE__GAUGE,
		[METRIC_HISTOGRAM] = PROMETHEUS__TYPE__HISTOGRAM,
	};
	const struct metric *metric = &metric_catalog[id];
	Prometheus__Family head = PROMETHEUS__FAMILY__INIT;
	struct label_set labels;

	if (asprintf(&head.name, "%s%s", prometheus_prefix(options), metric->name) < 0)
		return -ENOMEM;
	head.help = (char *)metric->help;
	head.type = types[metric->type];
	protobuf_write(out, &head.base);
	free(head.name);
	table_for_each(const struct series, series, &metrics->series) {
		struct series_name name;

		if (series->key.metric != id)
			continue;
		name = metrics_name(metrics, series);
		label_set_fill(&labels, &name, options);
		write_series(out, series, &labels);
	}
	return ferror(out) ? -ENOMEM : 0;
}

static int write_delimited_family(FILE *out, const struct metrics *metrics, enum metric_id id,
				  const struct write_options *options)
{
	char *bytes = NULL;
	size_t size = 0;
	FILE *family = open_memstream(&bytes, &size);
	int err = family ? write_family(family, metrics, id, options) : -ENOMEM;

	if (family && (fclose(family) || !bytes))
		err = -ENOMEM;
	if (!err) {
		protobuf_write_varint(out, size);
		fwrite(bytes, 1, size, out);
	}
	free(bytes);
	return err;
}

int prometheus_write_protobuf(FILE *out, const struct metrics *metrics,
			      const struct write_options *options)
{
	int err = 0;

	for (enum metric_id id = 0; id < METRIC_COUNT && !err; id++)
		if (!metric_catalog[id].is_private && metrics_has(metrics, SERIES(id, NULL)))
			err = write_delimited_family(out, metrics, id, options);
	return err;
}
