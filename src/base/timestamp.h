#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Reads RFC 3339, as in "2026-03-01T10:15:02.114Z". The "T" may be a space, and the seconds or the
 * whole time of day may be left out. Without a zone it is local time.
 */
bool timestamp_parse(const char *text, uint64_t *unix_ns);
