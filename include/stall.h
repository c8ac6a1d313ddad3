/* What BPF tells user space about event loops. */
#pragma once

#include "core.h"

enum stall_record {
	RECORD_STALL_ENDED, /* a stretch_record */
	RECORD_LOOP_STATUS, /* likewise: the answer to an inspection */
	RECORD_LOOP_GONE,   /* likewise: the thread exited */
	RECORD_LOOP_WAIT,
	RECORD_DELAYED,
};

/* A request that may have waited for a stall. Its time is when Node read it. */
struct delayed_record {
	struct record record;
	uint64_t arrival;
	uint64_t route;
};
