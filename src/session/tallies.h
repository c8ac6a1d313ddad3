/* Draining the two maps that bpf/lib/tally.bpf.h counts in. */
#pragma once

#include "core.h"

struct tallies {
	struct control *control;
	int fds[2];
	bool has_retired; /* a half that is not drained yet */
};

/* Sends the programs to the other half. Returns the retired one once it is quiet, or -EBUSY. */
int tallies_retire(struct tallies *tallies);
/* Empties the retired half. */
int tallies_drain(struct tallies *tallies,
		  void (*visit)(void *context, const struct tally_key *key,
				const struct tally *tally),
		  void *context);
