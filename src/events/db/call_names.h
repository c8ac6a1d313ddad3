/* From the ids in which BPF counts one process's calls to their names. */
#pragma once

#include "events/db/statement.h"
#include "events/socket/peers.h"
#include "family/family.h"

/* Further summaries of one process are OVERFLOW_LABEL in metrics. */
#define MAX_SUMMARIES 500

struct call_names {
	struct table statements, peers;
	struct table summaries; /* hashes of those that have a series */
	uint64_t swept_at;
};

struct named_call {
	const char *system;
	struct statement_names statement;
	struct peer_label peer;
	struct error_code error;
	bool is_held;
};

void call_names_init(struct call_names *names);
void call_names_free(struct call_names *names);

void call_names_learn_statement(struct call_names *names, const struct statement_record *record,
				size_t size);
void call_names_learn_peer(struct call_names *names, const struct db_peer_record *record);
void call_names_find(struct call_names *names, struct tracee *tracee,
		     const struct db_outcome *outcome, struct named_call *call);
/* False, with the summary changed to OVERFLOW_LABEL, for a new one past MAX_SUMMARIES. */
bool call_names_admit(struct call_names *names, struct named_call *call);
/* Once BPF has no room for new statements, makes it forget those that are no longer in use. */
void call_names_sweep(struct call_names *names, struct tracee *tracee, uint64_t now);
