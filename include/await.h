/* The `await` event, as BPF and user space share it. */
#pragma once

#include "allowance.h"

/* A process in which a window is open. */
struct await_window {
	struct allowance allowance;
	uint64_t opened_at;
};

enum await_record {
	RECORD_AWAIT_LINE,
	RECORD_AWAITS_OVERDRAWN,
};

struct await_line {
	struct line_record line;
	uint64_t route;
	bool was_handed_over;
};

/* Labels: stack, route, and the thread's id with await_flags. Sums are in nanoseconds. */
enum await_tally {
	TALLY_WAIT,	/* seen from its start */
	TALLY_CUT_WAIT, /* began before the window: the part within it */
	TALLY_CUT_AGE,	/* for the same waits, the age of their requests */
	TALLY_RUN,	/* the time of the task that a wait led to */
};

/* Of labels. */
#define AWAIT_HANDED_OVER (1ULL << 32) /* the wait was ended by another request's code */
#define AWAIT_RESUMED (1ULL << 33)     /* the stack's innermost function is the one that runs */
#define AWAIT_FIRST (1ULL << 34)       /* of its request, so the start of the handler is in it */

enum await_drop {
	DROP_AWAIT_UNTRACKED,
};
