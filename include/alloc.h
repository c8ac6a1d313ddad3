/* How a hook on one of V8's allocators learns how many bytes are being handed out. */
#pragma once

#include "core.h"

/* Its cookie. Arguments count from 1, and the first is `this`. */
enum alloc_measure {
	ALLOC_YOUNG_PAGE,
	ALLOC_SIZE_IN_2,
	ALLOC_SIZE_IN_3,
	ALLOC_RANGE_FROM_2,
	ALLOC_RANGE_FROM_3,
};

enum alloc_drop {
	DROP_ALLOC_NO_MEMORY,
};

struct alloc_line {
	struct line_record line;
	uint64_t bytes;
};
