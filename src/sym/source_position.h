#pragma once

#include <stdint.h>

/* Both from 1. Columns count UTF-16 code units, as V8 and source maps do. */
struct source_position {
	uint32_t line, column;
};
