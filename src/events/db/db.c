/*
 * The `db` event. Its BPF is part of the socket family's: see bpf/net/proto/db.bpf.h.
 *
 * Every call is counted there. Who awaits a call is seen only in the windows of `await`.
 */
#include "events/db/db_family.h"

#include "events/db/samples.h"
#include "events/socket/socket_family.h"

/* The callback of a read has this long to wake those who asked. */
#define SETTLING_TIME (50 * MILLISECOND)

struct db_tracee {
	struct call_names names;
	struct call_samples samples;
};

static struct db_tracee *db_of(const struct tracee *tracee)
{
	return tracee->states[FAMILY_DB];
}

bool db_has_called(const struct tracee *tracee)
{
	return db_of(tracee) && sockets_of(tracee)->process->db.has_connections;
}

void db_sample_until(struct tracee *tracee, uint64_t time)
{
	if (db_of(tracee) && sockets_of(tracee))
		sockets_of(tracee)->process->db.sampled_until = time;
}

static int attach_db(struct tracee *tracee, struct error *error)
{
	(void)error;
	call_names_init(&db_of(tracee)->names);
	call_samples_init(&db_of(tracee)->samples, &db_of(tracee)->names);
	return 0;
}

static void detach_db(struct tracee *tracee)
{
	call_samples_free(&db_of(tracee)->samples);
	call_names_free(&db_of(tracee)->names);
}

static void on_record(struct tracee *tracee, const struct record *record, size_t size)
{
	struct db_tracee *state = db_of(tracee);
	const void *body = record;

	if (record->type == RECORD_STATEMENT)
		call_names_learn_statement(&state->names, body, size);
	else if (record->type == RECORD_DB_PEER && size >= sizeof(struct db_peer_record))
		call_names_learn_peer(&state->names, body);
	else if (record->type == RECORD_DB_CALL && size >= sizeof(struct db_call_record))
		call_samples_add_call(&state->samples, tracee, body);
	else if (record->type == RECORD_DB_WAKE && size >= sizeof(struct db_wake_record))
		call_samples_add_wake(&state->samples, body);
}

static void on_tally(struct tracee *tracee, const struct tally_key *key, const struct tally *tally)
{
	struct call_names *names = &db_of(tracee)->names;
	struct named_call call;
	const char *held;

	call_names_find(names, tracee,
			&(struct db_outcome){ key->labels[0], key->labels[1], key->labels[2] },
			&call);
	held = call.is_held ? "true" : "";
	if (!peers_admit(&sockets_of(tracee)->peers, &call.peer))
		tracee_count_drops(tracee, "peer_overflow", tally->count);
	if (!call_names_admit(names, &call))
		tracee_count_drops(tracee, "db_summary_overflow", tally->count);
	tracee_observe(tracee,
		       SERIES(METRIC_DB_DURATION, tracee->service, call.system,
			      call.statement.operation, call.statement.summary, call.peer.address,
			      call.peer.port, call.error.text, held),
		       key, tally);
	tracee_observe(tracee,
		       SERIES(METRIC_DB_STATEMENT, tracee->service, call.system,
			      call.statement.operation, call.statement.text, call.peer.address,
			      call.peer.port, call.error.text, held),
		       key, tally);
}

static void on_poll(struct tracee *tracee, uint64_t now)
{
	call_samples_settle(&db_of(tracee)->samples, tracee,
			    sockets_of(tracee)->process->is_counting ? now - SETTLING_TIME
								     : UINT64_MAX);
}

static void on_flush(struct tracee *tracee, uint64_t now)
{
	on_poll(tracee, now);
	call_names_sweep(&db_of(tracee)->names, tracee, now);
}

const struct family db_family = {
	.id = FAMILY_DB,
	.name = "db",
	.events = EVENT_BIT(EVENT_DB),
	.requires = FAMILY_BIT(FAMILY_SOCKET),
	.hooks = "system calls, and the hooks for TLS",
	.drop_reasons = {
		[DROP_DB_CONNECTIONS_FULL] = "db_connections_full",
		[DROP_DB_PIPELINE_FULL] = "db_pipeline_full",
		[DROP_DB_FRAMING_LOST] = "db_framing_lost",
		[DROP_DB_CALL_NOT_SEEN] = "db_call_not_seen",
		[DROP_DB_NOT_UNDERSTOOD] = "db_not_understood",
		[DROP_DB_STATEMENT_UNREADABLE] = "db_statement_unreadable",
		[DROP_DB_STATEMENTS_FULL] = "db_statements_full",
	},
	.tracee_state_size = sizeof(struct db_tracee),
	.attach = attach_db,
	.detach = detach_db,
	.on_record = on_record,
	.on_tally = on_tally,
	.on_poll = on_poll,
	.on_flush = on_flush,
};
