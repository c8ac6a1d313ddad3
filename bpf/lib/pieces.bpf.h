/* Cutting a loop's busy stretch into pieces, which tells one long callback from many short ones. */
#pragma once

#include "lib/core.bpf.h"

/* libuv reads a stream from this near to its poll's frame. A read by JavaScript lies deeper. */
#define LOOP_READ_DEPTH 1024

/* Another CPU's reading of the clock may be the later one. */
static __always_inline uint64_t elapsed(uint64_t since, uint64_t now)
{
	return since && since < now ? now - since : 0;
}

/* The one in progress included. */
static __always_inline uint64_t longest_piece(const struct loop_pieces *pieces, uint64_t now)
{
	uint64_t latest = elapsed(pieces->start, now);

	return latest > pieces->longest_ns ? latest : pieces->longest_ns;
}

/* For each read(), made with the stack pointer at `sp`. A callback follows the loop's own. */
static __always_inline void cut_piece(struct loop_pieces *pieces, uint64_t sp, uint64_t now)
{
	if (pieces->poll_frame - sp > LOOP_READ_DEPTH)
		return;
	pieces->longest_ns = longest_piece(pieces, now);
	pieces->start = now;
}
