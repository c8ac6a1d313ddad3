/* A binary's unwind table: from its .eh_frame, and from its machine code where that is silent. */
#pragma once

#include "sym/binary.h"
#include "sym/unwind/rows.h"

/* Of one binary. Further code without .eh_frame is walked by its frame pointers. */
#define MAX_INFERRED_BYTES (16UL << 20)

int unwind_table_build(struct binary *binary, chunk_sink sink, void *context);
