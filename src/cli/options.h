/* Options declared in tables, which also print the help. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"

struct cli_option {
	const char *name;     /* NULL ends a table */
	char letter;	      /* or 0 */
	const char *argument; /* its name in the help; NULL for a flag */
	const char *help;
	int (*parse)(void *field, const char *text, struct error *error);
	size_t offset; /* of the field, in the group's settings */
};

struct option_group {
	const char *title;
	const struct cli_option *options;   /* NULL ends a list of groups */
	size_t offset;			    /* of its settings, in the command's */
	void (*print_more_help)(FILE *out); /* or NULL */
};

/* What was not an option. The lists end in NULL. */
struct operands {
	char **words;
	size_t count;
	char **command;	  /* what followed "--", or NULL */
	char **arguments; /* all of them, to parse again */
};

/* Parsers for a bool, a const char *, and two for a uint64_t of nanoseconds. */
int option_flag(void *field, const char *text, struct error *error);
int option_text(void *field, const char *text, struct error *error);
int option_duration(void *field, const char *text,
		    struct error *error); /* above 0; bare is seconds */
int option_threshold(void *field, const char *text, struct error *error); /* needs its unit */

#define OPTIONS_WANT_HELP 1

/* `argv` is what follows the command's name. May return OPTIONS_WANT_HELP. Always free `operands`.
 */
int options_parse(const struct option_group *groups, char **argv, void *settings,
		  struct operands *operands, struct error *error);
void operands_free(struct operands *operands);

void options_print_row(FILE *out, const char *term, const char *meaning);
void options_print_help(FILE *out, const struct option_group *groups);
