/* The -o option. */
#pragma once

#include "cli/options.h"
#include "files/formats.h"

#define MAX_OUTPUTS 16

struct outputs {
	const char *paths[MAX_OUTPUTS];
	size_t count;
	struct write_options options;
};

/* Its settings are a struct outputs. */
extern const struct cli_option output_options[];
void print_format_help(FILE *out);
/* A parser for --metric-prefix. */
int option_metric_prefix(void *field, const char *text, struct error *error);

#define OUTPUT_OPTION_GROUP(offset)                                                                \
	{                                                                                          \
		"Output", output_options, offset, print_format_help                                \
	}

/* Whether all could be written now. */
int outputs_check(const struct outputs *outputs, struct error *error);
/* What their formats hold between them. */
unsigned outputs_hold(const struct outputs *outputs);
/* Prints the report and writes every file, going on past one that fails. Logs its own errors. */
int outputs_write(const struct outputs *outputs, const struct recording *recording);
