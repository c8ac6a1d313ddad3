/* The names of a statement that BPF has normalised, and of the errors that servers answer with. */
#pragma once

#include <stddef.h>

#include "db.h"

#define MAX_STATEMENT_LABEL 400
#define MAX_SUMMARY 128

struct statement_names {
	char operation[32];		/* "SELECT" */
	char summary[MAX_SUMMARY];	/* "SELECT orders" */
	char text[MAX_STATEMENT_LABEL]; /* a long one loses its columns first, and then its end */
};

/* A text that starts with no known operation may be anything, so all its names are "_OTHER". */
void statement_name(enum db_system system, const char *text, struct statement_names *names);

/* As OpenTelemetry has it. */
const char *db_system_name(enum db_system system);

struct error_code {
	char text[16];
};

/* Of an error that is not DB_ERRNO: "23505", "1062", "WRONGTYPE"; and "" for none. */
struct error_code db_error_code(enum db_system system, uint64_t error);
/*
 * Where the server could not parse a statement or took a word of it for a column, a value may have
 * been left unquoted. Then this takes out what could be one.
 */
void statement_distrust(const char *code, struct statement_names *names);
