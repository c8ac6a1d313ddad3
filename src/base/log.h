/* Lines on standard error, each starting "nodeprof: ". Control bytes in them are made harmless. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

enum log_level {
	LOG_LEVEL_INFO,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_DEBUG, /* shown only with --verbose */
};

void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_debug(...) log_line(LOG_LEVEL_DEBUG, __VA_ARGS__)

void log_set_verbose(bool verbose);
bool log_is_verbose(void);

/* Rewrites the one live status line, on a terminal only. Any other line clears it first. */
void log_status(const char *format, ...) PRINTF_LIKE(1, 2);
void log_clear_status(void);

/* Diverts lines while something else owns the terminal. NULL restores standard error. */
void log_set_sink(void (*sink)(enum log_level level, const char *line));
