/* Metrics as Prometheus scrapes them. `options` may be NULL, and errors of `out` stick. */
#pragma once

#include "format/format.h"

#define PROMETHEUS_TEXT_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define PROMETHEUS_PROTOBUF_TYPE                                                                   \
	"application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited"

void prometheus_write_text(FILE *out, const struct metrics *metrics,
			   const struct write_options *options);
/* The bytes that one series takes in that text, once its counts have grown large. */
size_t prometheus_text_size(const struct series_name *name, const struct write_options *options);
/* Every histogram has both classic and native buckets. Returns 0 or -ENOMEM. */
int prometheus_write_protobuf(FILE *out, const struct metrics *metrics,
			      const struct write_options *options);

int prometheus_write(FILE *out, const struct recording *recording,
		     const struct write_options *options, struct error *error);

static inline const char *prometheus_prefix(const struct write_options *options)
{
	return options && options->metric_prefix ? options->metric_prefix : "";
}
