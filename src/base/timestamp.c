#include "base/timestamp.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"

#define LAST_YEAR 2200

static bool take(const char **at, const char *choices)
{
	bool found = **at && strchr(choices, **at);

	*at += found;
	return found;
}

static bool take_number(const char **at, int digits, int max, int *number)
{
	for (*number = 0; digits && isdigit((unsigned char)**at); digits--)
		*number = *number * 10 + *(*at)++ - '0';
	return !digits && *number <= max;
}

static bool take_date(const char **at, struct tm *time)
{
	struct tm normal;

	if (!take_number(at, 4, LAST_YEAR, &time->tm_year) || !take(at, "-") ||
	    !take_number(at, 2, 12, &time->tm_mon) || !take(at, "-") ||
	    !take_number(at, 2, 31, &time->tm_mday))
		return false;
	time->tm_year -= 1900;
	time->tm_mon -= 1;
	normal = *time;
	timegm(&normal);
	return normal.tm_mon == time->tm_mon;
}

static bool take_time_of_day(const char **at, struct tm *time, uint64_t *fraction)
{
	if (!take_number(at, 2, 23, &time->tm_hour) || !take(at, ":") ||
	    !take_number(at, 2, 59, &time->tm_min))
		return false;
	if (take(at, ":") && !take_number(at, 2, 60, &time->tm_sec))
		return false;
	if (take(at, ".,"))
		for (uint64_t ns = SECOND / 10; isdigit((unsigned char)**at); ns /= 10)
			*fraction += ns * (*(*at)++ - '0');
	return true;
}

static bool take_zone(const char **at, int *offset_seconds)
{
	int sign = **at == '-' ? -1 : 1, hours, minutes = 0;

	if (take(at, "Zz"))
		return true;
	if (!take(at, "+-") || !take_number(at, 2, 23, &hours))
		return false;
	if ((take(at, ":") || **at) && !take_number(at, 2, 59, &minutes))
		return false;
	*offset_seconds = sign * (hours * 60 + minutes) * 60;
	return true;
}

bool timestamp_parse(const char *text, uint64_t *unix_ns)
{
	struct tm time = { .tm_isdst = -1 };
	uint64_t fraction = 0;
	time_t seconds;
	int offset = 0;

	if (!take_date(&text, &time) ||
	    (take(&text, "Tt ") && !take_time_of_day(&text, &time, &fraction)))
		return false;
	take(&text, " ");
	if (!*text)
		seconds = mktime(&time);
	else if (take_zone(&text, &offset) && !*text)
		seconds = timegm(&time) - offset;
	else
		return false;
	if (seconds < 0)
		return false;
	*unix_ns = seconds * SECOND + fraction;
	return true;
}
