#include "sym/perf_map_line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool take_hex(const char **text, uint64_t *number)
{
	char *end;

	if (!isxdigit((unsigned char)**text))
		return false;
	*number = strtoull(*text, &end, 16);
	*text = end + strspn(end, " \t");
	return *text != end;
}

bool perf_map_line_parse(const char *text, struct perf_map_line *line)
{
	text += strspn(text, " \t");
	if (!take_hex(&text, &line->start) || !take_hex(&text, &line->size))
		return false;
	line->name = text;
	return *text && line->start + line->size >= line->start;
}
