/* One line of a perf map: "START SIZE NAME", in the styles of Node 16 to 26. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/code_name.h"

#define MAX_PERF_MAP_LINE MAX_CODE_NAME

struct perf_map_line {
	uint64_t start, size;
	const char *name;
};

/* False where `text`, which has no newline, is not such a line. */
bool perf_map_line_parse(const char *text, struct perf_map_line *line);
