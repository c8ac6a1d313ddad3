/* From the waits that BPF counted in one process to the `await` profile. */
#pragma once

#include "await.h"
#include "family/family.h"

/* Those of one flush, by stack and route. */
struct waits {
	struct table sums;
	struct table starts; /* by route: the time that handlers ran before their first await */
};

void waits_init(struct waits *waits);
void waits_free(struct waits *waits);

void waits_count(struct waits *waits, struct tracee *tracee, const struct tally_key *key,
		 const struct tally *tally);
/* For a CPU sample that was taken while a window was open. */
void waits_count_tick(struct waits *waits, struct tracee *tracee, const struct tick_record *tick);
/* Moves them into the profile. The latest window has been open for `open_ns`. */
void waits_flush(struct waits *waits, struct tracee *tracee, uint64_t open_ns);

void waits_add_line(struct tracee *tracee, const struct await_line *line);
