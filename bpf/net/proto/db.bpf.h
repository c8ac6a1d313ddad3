/*
 * The `db` event on the socket path: where db_calls.h keeps things, and how a call is counted.
 *
 * A statement's text crosses to user space once, when its id is new. From then on each of its calls
 * is one tally, unless a trace or a window of `await` wants it by itself.
 */
#pragma once

#include "net/exchange.bpf.h"

#include "net/proto/db_calls.h"

/* A connection that is in no known protocol is looked at in its first writes, and then seldom. */
#define EAGER_DB_LOOKS 64
#define WRITES_PER_DB_LOOK 16
#define LONGEST_TLS_RECORD (16384 + 2048)

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_DB_CONNECTIONS);
	__type(key, struct connection_key);
	__type(value, struct db_talk);
} db_talks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_PIPELINED_CALLS);
	__type(key, struct exchange_key);
	__type(value, struct db_call);
} pipelined_calls SEC(".maps");

/* By the hash of a socket and a name. Those of closed sockets fall out in time. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_PREPARED_STATEMENTS);
	__type(key, uint64_t);
	__type(value, uint64_t);
} prepared SEC(".maps");

/* Those that user space has been told of. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_KNOWN_STATEMENTS);
	__type(key, struct statement_key);
	__type(value, bool);
} known_statements SEC(".maps");

static __always_inline void db_drop(const struct call *call, enum db_drop reason, uint32_t count)
{
	count_drops_of(call->key.pid, FAMILY_DB, reason, count);
}

/* Returns whether user space knows talk->text. It is told unless the process has `limit` already.
 */
GLOBAL_FUNCTION int announce_statement(struct call *call, struct db_talk *talk, uint32_t limit)
{
	struct socket_process *process;
	struct statement_key key;
	int result;

	if (!call || !talk)
		return false;
	key = (struct statement_key){ call->key.pid, 0, talk->text.out.id };
	if (bpf_map_lookup_elem(&known_statements, &key))
		return true;
	process = process_in(call->slot);
	if (!process || process->db.statement_count >= limit)
		return false;
	result = bpf_map_update_elem(&known_statements, &key, &(bool){ true }, BPF_NOEXIST);
	if (result)
		return result == -EEXIST;
	talk->text.out.record = record_for(call, FAMILY_DB, RECORD_STATEMENT, call->now);
	if (!report(call, &talk->text.out,
		    offsetof(struct statement_record, text) +
			    bounded(talk->text.length, STATEMENT_SIZE))) {
		bpf_map_delete_elem(&known_statements, &key);
		return false;
	}
	__sync_fetch_and_add(&process->db.statement_count, 1);
	return true;
}

static __always_inline uint64_t db_name_statement(struct call *call, struct db_talk *talk)
{
	db_hash_text(talk);
	if (announce_statement(call, talk, MAX_STATEMENTS))
		return talk->text.out.id;
	db_drop(call, DROP_DB_STATEMENTS_FULL, 1);
	text_keep_operation(&talk->text);
	db_hash_text(talk);
	return announce_statement(call, talk, MAX_STATEMENTS + MAX_OPERATIONS) ? talk->text.out.id
									       : STATEMENT_UNKNOWN;
}

static __always_inline void db_keep_prepared(const struct db_talk *talk, uint64_t statement)
{
	uint64_t key = db_mix(talk->identity, talk->name);

	bpf_map_update_elem(&prepared, &key, &statement, BPF_ANY);
}

static __always_inline uint64_t db_find_prepared(const struct db_talk *talk)
{
	uint64_t key = db_mix(talk->identity, talk->name);
	const uint64_t *statement = bpf_map_lookup_elem(&prepared, &key);

	return statement ? *statement : STATEMENT_PREPARED_EARLIER;
}

static __always_inline void db_keep_call(struct call *call, const struct db_talk *talk)
{
	struct db_call asked = talk->asked;

	bpf_map_update_elem(&pipelined_calls, &(struct exchange_key){ call->key, asked.number },
			    &asked, BPF_ANY);
}

static __always_inline bool db_take_call(struct call *call, struct db_talk *talk)
{
	struct exchange_key key = { call->key, talk->ended };
	const struct db_call *kept = bpf_map_lookup_elem(&pipelined_calls, &key);

	if (!kept)
		return false;
	talk->oldest = *kept;
	bpf_map_delete_elem(&pipelined_calls, &key);
	return true;
}

/* Its outcome and its duration are in call->record.db already. */
GLOBAL_FUNCTION int send_db_call(struct call *call, uint64_t start)
{
	const struct socket_process *process = call ? process_in(call->slot) : NULL;
	struct db_call_record *record;

	if (!process)
		return 0;
	record = &call->record.db;
	record->is_line = wants_line(&config.db, record->line.duration_ns);
	record->read_at = call->now < process->db.sampled_until ? call->now : 0;
	call->has_db_replies |= record->read_at != 0;
	if (!record->is_line && !record->read_at)
		return 0;
	record->line.record = record_for(call, FAMILY_DB, RECORD_DB_CALL, start);
	record->line.stack = 0;
	record->line.slot = config.db.slot;
	return report(call, record, sizeof(*record));
}

/*
 * A call ends at its reply's arrival where that is known, so a busy loop is not blamed on the
 * server. An arrival can read up to a tick early, and so come before the call.
 */
static __always_inline uint64_t db_answered_at(const struct db_talk *talk, uint64_t now)
{
	uint64_t start = talk->oldest.start, latest = start + config.jiffy_ns;

	if (talk->arrival > start)
		return talk->arrival;
	return talk->arrival && latest < now ? latest : now;
}

static __always_inline void db_count_call(struct call *call, struct db_talk *talk)
{
	struct db_call_record *record = &call->record.db;
	uint64_t start = talk->oldest.start, end = db_answered_at(talk, call->now);
	uint64_t ns = end > start ? end - start : 0;
	struct tally_key key = { call->key.pid, FAMILY_DB, 0, duration_bucket(ns) };

	key.labels[0] = record->outcome.statement = talk->oldest.statement;
	key.labels[1] = record->outcome.peer = talk->peer | talk->oldest.is_held * DB_HELD;
	key.labels[2] = record->outcome.error = talk->error;
	if (write_tally(&key, &(struct tally){ 1, ns, ns }) < 0)
		count_drops_of(call->key.pid, FAMILY_CORE, DROP_TALLIES_FULL, 1);
	record->line.duration_ns = ns;
	send_db_call(call, start);
}

static __always_inline struct db_talk *talk_of(const struct call *call)
{
	struct connection_key key = call->key;

	return bpf_map_lookup_elem(&db_talks, &key);
}

/* Stops following it. `error` is as for db_abandon(). */
GLOBAL_FUNCTION int db_close(struct call *call, struct connection *connection, uint32_t error)
{
	struct db_talk *talk = call ? talk_of(call) : NULL;
	struct connection_key key;

	if (!connection)
		return 0;
	connection->protocol = PROTOCOL_OTHER;
	connection->db.is_held = false;
	if (!talk)
		return 0;
	talk->arrival = 0;
	db_abandon(call, talk, error);
	key = call->key;
	bpf_map_delete_elem(&db_talks, &key);
	return 0;
}

static __always_inline bool has_db_port(const struct peer *peer)
{
	return peer->port == 5432 || peer->port == 3306 || peer->port == 6379 ||
	       peer->port == 27017;
}

static const struct db_talk blank_talk = {};

/* For a write that is in the window. Makes it a connection to a database if that is a statement. */
GLOBAL_FUNCTION int db_open(struct call *call, struct connection *connection)
{
	struct socket_process *process = call ? process_in(call->slot) : NULL;
	struct db_peer_record *record;
	struct connection_key key;
	struct db_talk *talk;
	int system;

	if (!process || !connection)
		return 0;
	system = db_detect(&call->input);
	if (!system) {
		if (connection->db.looks == EAGER_DB_LOOKS && has_db_port(&connection->peer))
			db_drop(call, DROP_DB_NOT_UNDERSTOOD, 1);
		return 0;
	}
	key = call->key;
	process->db.has_connections = true;
	talk = bpf_map_update_elem(&db_talks, &key, &blank_talk, BPF_ANY) ? NULL : talk_of(call);
	if (!talk) {
		db_drop(call, DROP_DB_CONNECTIONS_FULL, 1);
		return 0;
	}
	db_begin(talk, system);
	record = &call->record.db_peer;
	record->record = record_for(call, FAMILY_DB, RECORD_DB_PEER, call->now);
	record->peer = connection->peer;
	record->id =
		db_mix(db_mix(address_hash(&record->peer), record->peer.name), record->peer.port) &
		~(DB_SYSTEM_MASK | DB_HELD);
	report(call, record, sizeof(*record));
	talk->peer = record->id | system;
	talk->identity = db_mix(connection->life.inode, connection->transport.sock);
	connection->protocol = PROTOCOL_DB;
	connection->has_request = true;
	connection->db = (struct db_watch){};
	return 0;
}

/* For a write on a connection that no protocol has claimed: whether to look at it. */
static __always_inline bool may_be_db(const struct call *call, struct connection *connection)
{
	const struct transport *transport = &connection->transport;

	if (transport->is_server || connection->db.is_refused || pending(connection) ||
	    call->key.fd <= 2 || (transport->kind != SOCKET_TCP && transport->kind != SOCKET_UNIX))
		return false;
	return ++connection->db.looks <= EAGER_DB_LOOKS ||
	       !(connection->db.looks % WRITES_PER_DB_LOOK);
}

/*
 * For a read of ciphertext. A missed reply would shift all later ones, and the hook that shows them
 * can come late, or be taken away for its cost.
 */
static __always_inline void db_note_ciphertext(const struct call *call,
					       struct connection *connection,
					       const struct socket_process *process)
{
	connection->db.has_missed |=
		!process->db.hears_tls || connection->db.unheard > LONGEST_TLS_RECORD;
	connection->db.unheard += call->size;
}

/*
 * Takes the plain bytes in call->input. Where it returns non-zero, db_close() must follow: from in
 * here, that would be one nested call too many.
 */
GLOBAL_FUNCTION int db_feed(struct call *call, struct connection *connection, int direction)
{
	struct db_talk *talk = call ? talk_of(call) : NULL;
	bool is_reply = direction == DIRECTION_RECEIVED;
	int stop = DB_LOST;

	if (!call || !connection)
		return 0;
	/* A native driver's threads share its sockets, so each sees only some calls and replies. */
	if (is_reply && call->is_foreign) {
		stop = DB_REFUSED;
	} else if (talk) {
		talk->arrival = is_reply ? connection->transport.arrival : 0;
		stop = db_follow(call, talk, is_reply);
		connection->db.is_held = talk->awaited && talk->oldest.is_held;
	}
	if (stop == DB_REFUSED) {
		connection->db.is_refused = true;
		db_drop(call, DROP_DB_NOT_UNDERSTOOD, 1);
	}
	return stop;
}
