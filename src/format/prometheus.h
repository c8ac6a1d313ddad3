/* Metrics as Prometheus scrapes them. */
#pragma once

#include "format/format.h"

#define PROMETHEUS_TEXT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* `prefix` goes before every name, and may be NULL. Errors of `out` stick. */
void prometheus_write_text(FILE *out, const struct metrics *metrics, const char *prefix);

int prometheus_write(FILE *out, const struct recording *recording,
		     const struct write_options *options, struct error *error);
