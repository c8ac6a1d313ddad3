#pragma once

#include "core.h"
#include "v8.h"

struct deopt_line {
	struct line_record line;
	uint64_t exit; /* the return address in the optimised code */
	struct v8_frame function;
};
