/* A command is one file here and one row in main.c. */
#pragma once

#include "cli/options.h"

#define EXIT_USAGE 2

struct command {
	const char *name;
	const char *usage; /* what follows its name */
	const char *summary;
	const char *details; /* more for its own --help, or NULL */
	const struct option_group *groups;
	size_t settings_size;		      /* they start zeroed */
	void (*set_defaults)(void *settings); /* or NULL */
	/* Returns the exit status. A message left in `error` is printed. */
	int (*run)(void *settings, const struct operands *operands, struct error *error);
};

extern const struct command record_command, top_command, trace_command, serve_command, heap_command,
	dump_command, report_command, diff_command, list_command, doctor_command;
