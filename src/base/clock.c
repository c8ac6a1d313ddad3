#include "base/clock.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/macros.h"

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define MAX_DURATION_DAYS 3650

/* How far nodeprof's time namespace is ahead of the host. Behind it, this wraps round. */
static uint64_t namespace_offset;

__attribute__((constructor)) static void read_namespace_offset(void)
{
	char *offsets, *rest;
	int namespace;

	if (file_read_path("/proc/self/timens_offsets", 4 * KIB, &offsets, NULL))
		return;
	/* The first line is "monotonic SECONDS NANOSECONDS". */
	namespace_offset = strtoll(offsets + strcspn(offsets, " "), &rest, 10) * SECOND;
	namespace_offset += strtoull(rest, NULL, 10);
	free(offsets);
	if (!namespace_offset)
		return;
	/* That is the offset for children. On Linux 6.1, exec leaves the process itself outside. */
	namespace = open("/proc/self/ns/time_for_children", O_RDONLY | O_CLOEXEC);
	setns(namespace, CLONE_NEWTIME);
	file_close(&namespace);
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	return clock_gettime(clock, &now) ? 0 : now.tv_sec * SECOND + now.tv_nsec;
}

uint64_t clock_monotonic(void)
{
	return read_clock(CLOCK_MONOTONIC) - namespace_offset;
}

uint64_t clock_in_namespace(uint64_t monotonic)
{
	return monotonic + namespace_offset;
}

struct timespec clock_timeout_at(uint64_t monotonic)
{
	uint64_t ns = clock_in_namespace(monotonic);

	return (struct timespec){ ns / SECOND, ns % SECOND };
}

uint64_t clock_since_boot(void)
{
	return read_clock(CLOCK_BOOTTIME);
}

uint64_t clock_unix(void)
{
	return read_clock(CLOCK_REALTIME);
}

uint64_t clock_own_cpu(void)
{
	return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

uint64_t clock_thread_cpu(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t clock_process_cpu(pid_t pid)
{
	clockid_t clock;

	return clock_getcpuclockid(pid, &clock) ? 0 : read_clock(clock);
}

static uint64_t unit_length(const char *name)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "us", MICROSECOND }, { "µs", MICROSECOND }, { "ms", MILLISECOND },
		{ "s", SECOND },       { "m", MINUTE },	      { "h", HOUR },
		{ "d", DAY },
	};

	array_for_each(unit, units)
		if (strcasecmp(name, unit->name) == 0)
			return unit->ns;
	return 0;
}

int duration_parse(const char *text, bool needs_unit, uint64_t *ns, struct error *error)
{
	const char *number_end = text + strspn(text, "0123456789.");
	const char *unit_name = number_end + strspn(number_end, " ");
	uint64_t unit = *unit_name ? unit_length(unit_name) : SECOND;
	char digits[32], *parsed_end;
	double value;

	/* A copy, or strtod would go on into "1e3" and "0x1d". */
	snprintf(digits, sizeof(digits), "%.*s", (int)(number_end - text), text);
	value = strtod(digits, &parsed_end);
	if (!unit || parsed_end == digits || parsed_end - digits != number_end - text)
		return fail(
			error, -EINVAL,
			"'%s' is not a duration. Give a number and one of us, ms, s, m, h or d, as in 30s.",
			text);
	if (needs_unit && !*unit_name)
		return fail(error, -EINVAL, "'%s' has no unit. Write %sms or %ss, for example.",
			    text, digits, digits);
	if (value * unit > MAX_DURATION_DAYS * DAY)
		return fail(error, -ERANGE, "'%s' is too long. The limit is %dd.", text,
			    MAX_DURATION_DAYS);
	*ns = (uint64_t)(value * unit + 0.5); // NOLINT(bugprone-incorrect-roundings): not negative
	return 0;
}

struct time_text duration_text(uint64_t ns)
{
	/* Each unit starts where the one below would round up to four digits. */
	static const struct {
		uint64_t from, ns;
		const char *name;
	} units[] = {
		{ 2 * HOUR, HOUR, "h" },
		{ 2 * MINUTE, MINUTE, "min" },
		{ SECOND - MILLISECOND / 2, SECOND, "s" },
		{ MILLISECOND - MICROSECOND / 2, MILLISECOND, "ms" },
		{ MICROSECOND, MICROSECOND, "µs" },
	};
	struct time_text result;

	array_for_each(unit, units) {
		double value = (double)ns / unit->ns;

		if (ns < unit->from)
			continue;
		snprintf(result.text, sizeof(result.text), "%.*f %s", value < 9.95, value,
			 unit->name);
		return result;
	}
	snprintf(result.text, sizeof(result.text), "%u ns", (unsigned)ns);
	return result;
}

struct time_text timestamp_text(uint64_t unix_ns)
{
	time_t seconds = unix_ns / SECOND;
	struct time_text result;
	struct tm utc;
	size_t length;

	gmtime_r(&seconds, &utc);
	length = strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%S", &utc);
	snprintf(result.text + length, sizeof(result.text) - length, ".%03uZ",
		 (unsigned)(unix_ns % SECOND / MILLISECOND));
	return result;
}
