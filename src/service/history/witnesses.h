/*
 * Two services may have watched one process at once. The one that is read first is believed, for
 * each kind of thing that it measured, and the other adds only the rest.
 */
#pragma once

#include "model/merge.h"

/* What one run of one service has told. */
struct witness {
	unsigned store;
	struct span span;
	struct strings kinds;
	struct coverage coverage; /* by pid alone */
	struct table edges; /* what it counted in the seconds in which it started and stopped */
};

struct witnesses {
	VEC(struct witness) list;     /* the last is the one being read */
	const struct recording *part; /* of that one, being merged */
	/* An earlier witness saw only some processes of a service, whose counts cannot be split. */
	bool met_partial_overlap;
};

void witnesses_free(struct witnesses *witnesses);

int witnesses_begin(struct witnesses *witnesses, unsigned store, struct span span);
/*
 * Remembers what `part` tells, and makes `filter` leave out what an earlier witness has told. Of a
 * second that the earlier one saw only in part, its counts are taken off those of `part`.
 */
int witnesses_hear(struct witnesses *witnesses, struct recording *part,
		   struct merge_filter *filter);

/* Whether a witness began or ended in `span`, which must then be read second by second. */
bool witnesses_change_in(const struct witnesses *witnesses, struct span span);
