/* The censuses of all heaps of one process, and how much memory it had meanwhile. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "model/census.h"

struct thread_census {
	char thread[24];  /* "main" or "worker-N" */
	uint32_t tid;	  /* 0 where unknown */
	uint64_t isolate; /* tells the same heap in two censuses */
	uint64_t page_bytes, resident_bytes;
	struct census census;
	struct error failure; /* a clause; empty unless there is no census */
};

struct process_census {
	uint64_t taken_at;	 /* monotonic */
	uint64_t resident_bytes; /* of its own, without the files that it maps */
	VEC(struct thread_census) threads;
};

void process_census_free(struct process_census *census);
