#include "events/db/call_names.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "events/socket/socket_family.h"
#include "model/db_marks.h"

#define SWEEP_INTERVAL (300 * SECOND)

struct known_statement {
	uint64_t id;
	bool was_used; /* since the last sweep */
	struct statement_names names;
};

struct known_peer {
	uint64_t id;
	struct peer peer;
};

void call_names_init(struct call_names *names)
{
	*names = (struct call_names){ TABLE_OF(struct known_statement, id),
				      TABLE_OF(struct known_peer, id), SET_OF(uint64_t) };
}

void call_names_free(struct call_names *names)
{
	table_free(&names->statements);
	table_free(&names->peers);
	table_free(&names->summaries);
}

void call_names_learn_statement(struct call_names *names, const struct statement_record *record,
				size_t size)
{
	size_t length = size - offsetof(struct statement_record, text);
	char text[STATEMENT_SIZE + 1] = "";
	struct known_statement *known;

	/* BPF counts them too, but cannot where its own map is full. */
	if (length > STATEMENT_SIZE || names->statements.count >= 2 * MAX_STATEMENTS)
		return;
	known = table_get(&names->statements, &record->id);
	if (!known)
		return;
	memcpy(text, record->text, length);
	statement_name(record->system, text, &known->names);
	known->was_used = true;
}

void call_names_learn_peer(struct call_names *names, const struct db_peer_record *record)
{
	struct known_peer *known =
		names->peers.count < MAX_PEERS ? table_get(&names->peers, &record->id) : NULL;

	if (known)
		known->peer = record->peer;
}

static void find_statement(struct call_names *names, uint64_t id, struct statement_names *found)
{
	static const struct statement_names earlier = { "EXECUTE", "EXECUTE", PREPARED_EARLIER };
	struct known_statement *known = table_find(&names->statements, &id);

	if (known) {
		known->was_used = true;
		*found = known->names;
	} else if (id == STATEMENT_PREPARED_EARLIER) {
		*found = earlier;
	} else {
		statement_name(DB_NO_SYSTEM, "", found);
	}
}

void call_names_find(struct call_names *names, struct tracee *tracee,
		     const struct db_outcome *outcome, struct named_call *call)
{
	const struct known_peer *peer = table_find(
		&names->peers, &(uint64_t){ outcome->peer & ~(DB_SYSTEM_MASK | DB_HELD) });
	enum db_system system = outcome->peer & DB_SYSTEM_MASK;

	call->system = db_system_name(system);
	call->is_held = outcome->peer & DB_HELD;
	call->peer =
		peers_name(&sockets_of(tracee)->peers, peer ? &peer->peer : &(struct peer){ 0 });
	find_statement(names, outcome->statement, &call->statement);
	if (outcome->error & DB_ERRNO)
		text_copy(call->error.text, sizeof(call->error.text),
			  socket_error_name((uint32_t)outcome->error));
	else
		call->error = db_error_code(system, outcome->error);
	if (system != DB_MONGODB)
		statement_distrust(call->error.text, &call->statement);
}

bool call_names_admit(struct call_names *names, struct named_call *call)
{
	char *summary = call->statement.summary;
	uint64_t hash = hash_bytes(summary, strlen(summary));

	if (strcmp(summary, call->statement.operation) == 0 ||
	    table_find(&names->summaries, &hash) ||
	    (names->summaries.count < MAX_SUMMARIES && table_get(&names->summaries, &hash)))
		return true;
	text_copy(summary, MAX_SUMMARY, OVERFLOW_LABEL);
	return false;
}

void call_names_sweep(struct call_names *names, struct tracee *tracee, uint64_t now)
{
	struct db_process *process = &sockets_of(tracee)->process->db;
	int map;

	if (process->statement_count < MAX_STATEMENTS ||
	    (names->swept_at && now < names->swept_at + SWEEP_INTERVAL))
		return;
	names->swept_at = now;
	map = bpf_map__fd(session_map(tracee->session, "known_statements"));
	for (uint32_t i = names->statements.count; i-- > 0;) {
		struct known_statement *known = table_at(&names->statements, i);

		if (known->was_used) {
			known->was_used = false;
			continue;
		}
		if (!bpf_map_delete_elem(map, &(struct statement_key){ tracee->pid, 0, known->id }))
			__atomic_fetch_sub(&process->statement_count, 1, __ATOMIC_RELAXED);
		table_remove(&names->statements, known);
	}
}
