/* A query under way, and how it reads one run: which of its files it takes, and what of each. */
#pragma once

#include "service/history/runs.h"
#include "service/history/witnesses.h"

struct reading {
	struct span range;
	const char *service;
	bool (*is_cancelled)(void *context); /* or NULL */
	void *context;
	uint64_t step; /* wanted of the timeline */
	bool wants_ticks, is_last_attempt;
	struct recording *into;
	struct error *error;

	struct runs runs;
	struct span kept; /* by all of them */
	bool has_files_in_range, has_two_witnesses;
	struct error damage; /* of the first file that could not be read */

	/* Of the run being read. */
	const struct listed_store *store;
	uint64_t horizon;	     /* files up to here may hold a stall that overlaps the range */
	struct witnesses *witnesses; /* NULL unless another service ran meanwhile */
};

/* Whether something from that time may bear on the range. */
bool reading_wants(const struct reading *reading, struct span span);
/* -EAGAIN where a file was deleted after it was listed, unless this is the last attempt. */
int reading_add_run(struct reading *reading, const struct run *run);
