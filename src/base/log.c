#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_LINE 2048
#define ERASE_LINE "\r\033[K"

static bool is_verbose;
static bool status_is_shown;
static void (*diverted_to)(enum log_level level, const char *line);

void log_set_verbose(bool verbose)
{
	is_verbose = verbose;
}

bool log_is_verbose(void)
{
	return is_verbose;
}

void log_set_sink(void (*sink)(enum log_level level, const char *line))
{
	diverted_to = sink;
}

static void format_safely(char safe[MAX_LINE], const char *format, va_list arguments)
{
	char raw[MAX_LINE];

	vsnprintf(raw, sizeof(raw), format, arguments);
	text_escape(safe, MAX_LINE, raw, "");
}

void log_line(enum log_level level, const char *format, ...)
{
	int saved_errno = errno;
	char line[MAX_LINE];
	va_list arguments;

	if (level == LOG_LEVEL_DEBUG && !is_verbose)
		return;
	va_start(arguments, format);
	format_safely(line, format, arguments);
	va_end(arguments);

	if (diverted_to) {
		diverted_to(level, line);
	} else {
		log_clear_status();
		fprintf(stderr, "nodeprof: %s%s\n", level == LOG_LEVEL_WARNING ? "warning: " : "",
			line);
	}
	errno = saved_errno;
}

void log_status(const char *format, ...)
{
	struct winsize window = { 0 };
	char line[MAX_LINE];
	va_list arguments;

	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window))
		return;
	va_start(arguments, format);
	format_safely(line, format, arguments);
	va_end(arguments);

	/* A line that wraps could not be erased. */
	fprintf(stderr, ERASE_LINE "%.*s", window.ws_col ? window.ws_col - 1 : 79, line);
	status_is_shown = true;
}

void log_clear_status(void)
{
	if (!status_is_shown)
		return;
	fputs(ERASE_LINE, stderr);
	status_is_shown = false;
}
