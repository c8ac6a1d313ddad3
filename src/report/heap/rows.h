/* What one census, or the difference between two, comes to. */
#pragma once

#include "model/process_census.h"

struct heap_row {
	const char *name;
	uint64_t count, bytes;
	int64_t count_growth, bytes_growth;
	/* Of most of its growth if it grew, else of most of its bytes. NULL where unknown. */
	const struct census_path *holder;
	double held_share;
};

struct heap_rows {
	const struct thread_census *now;
	const struct census *before; /* NULL where there is none that compares */
	VEC(struct heap_row) rows;   /* by growth, then by bytes */
};

/* `before` may be NULL. Release the rows with vec_free(). */
int heap_rows_make(const struct thread_census *now, const struct process_census *before,
		   struct heap_rows *rows);

struct memory_growth {
	int64_t resident, outside_heap;
	bool is_mostly_outside;
};

struct memory_growth memory_growth_of(const struct process_census *before,
				      const struct process_census *now);
