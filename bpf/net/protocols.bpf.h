/*
 * Which protocol a connection carries, and where its bytes go. A protocol has detect(), feed() and
 * close() over a struct input, and knows nothing of the hook that the bytes came from.
 *
 * A client's writes are first looked at for a database's statement. Else HTTP/1 is tried, and the
 * others are looked for only in bytes that it has refused.
 */
#pragma once

#include "net/grpc.bpf.h"
#include "net/proto/db.bpf.h"
#include "net/proto/http1.bpf.h"
#include "net/proto/websocket.bpf.h"

/* After this many turns that start no message, a connection from before attach is given up. */
#define MAX_FAILED_TURNS 64

/* A record of a handshake, or of application data. */
static __always_inline bool tls_detect(const struct input *input)
{
	const uint8_t *bytes = input_bytes(input);

	return input_available(input) >= 3 && (bytes[0] == 0x16 || bytes[0] == 0x17) &&
	       bytes[1] == 3 && bytes[2] <= 3;
}

/* HTTP/1 has taken "PRI * " of its preface for a method and a path. */
static __always_inline bool http2_detect(const struct input *input)
{
	return input_available(input) >= 8 && WORD_AT(input_bytes(input)) == WORD_OF("HTTP/2.0");
}

static __always_inline void note_tls(const struct call *call, struct connection *connection)
{
	struct socket_process *process = process_in(call->slot);

	connection->transport.is_tls = true;
	if (process)
		ask_for_hooks(call, FAMILY_TLS, &process->uses_tls[role_of(connection)]);
}

static __always_inline void give_up_on(const struct call *call, struct connection *connection)
{
	connection->protocol = PROTOCOL_OTHER;
	/* An older one that has only been written to has the rest of a response, as a stream does.
	 */
	if (connection->transport.is_server &&
	    (connection->life.is_fresh || connection->transport.read_at))
		drop(call, DROP_NOT_UNDERSTOOD, 1);
}

GLOBAL_FUNCTION int detect_protocol(struct call *call, struct connection *connection, int direction)
{
	struct socket_process *process = call ? process_in(call->slot) : NULL;
	bool is_from_client, may_have_upgraded;

	if (!process || !connection || pending(connection))
		return 0;
	is_from_client = carries_requests(connection, direction);
	may_have_upgraded = connection->protocol == PROTOCOL_HTTP1
				    ? connection->http1.skips_response
				    : !connection->life.is_fresh;
	if (may_have_upgraded && websocket_detect(&call->input, is_from_client)) {
		connection->protocol = PROTOCOL_WEBSOCKET;
		return 0;
	}
	if (connection->protocol == PROTOCOL_HTTP1)
		return 0;
	ask_for_hooks(call, FAMILY_HTTP2, &process->may_use_http2);
	if (!connection->transport.is_tls && tls_detect(&call->input))
		note_tls(call, connection);
	else if (is_from_client && http2_detect(&call->input))
		connection->protocol = PROTOCOL_HTTP2;
	else if (connection->life.is_fresh || ++connection->http1.failures == MAX_FAILED_TURNS)
		give_up_on(call, connection);
	return 0;
}

/* PostgreSQL and MySQL start in the clear, and go over to TLS after HTTP/1 has given them up. */
GLOBAL_FUNCTION int look_for_db(struct call *call, struct connection *connection)
{
	if (!call || !connection || !may_be_db(call, connection) || !input_open(&call->input))
		return 0;
	if (connection->protocol == PROTOCOL_OTHER && !connection->transport.is_tls &&
	    tls_detect(&call->input))
		note_tls(call, connection);
	return db_open(call, connection);
}

static __always_inline bool is_unclaimed(const struct connection *connection)
{
	return connection->protocol == PROTOCOL_UNKNOWN || connection->protocol == PROTOCOL_OTHER;
}

/* Takes the plain bytes in call->input. */
GLOBAL_FUNCTION int feed_protocol(struct call *call, struct connection *connection, int direction)
{
	if (!call || !connection)
		return 0;
	if (config.db.enabled && connection->protocol == PROTOCOL_DB && connection->db.has_missed)
		db_close(call, connection, 0);
	if (config.db.enabled && direction == DIRECTION_SENT && is_unclaimed(connection))
		look_for_db(call, connection);
	if (config.db.enabled && connection->protocol == PROTOCOL_DB)
		return db_feed(call, connection, direction) ? db_close(call, connection, 0) : 0;
	if (connection->protocol > PROTOCOL_HTTP1)
		return 0;
	http1_feed(call, connection, direction);
	return call->was_followed ? 0 : detect_protocol(call, connection, direction);
}

/* Whether the peer is silent on purpose, until it has something to say. */
static __always_inline bool is_held(const struct connection *connection)
{
	return connection->protocol == PROTOCOL_WEBSOCKET || connection->db.is_held ||
	       (pending(connection) && connection->oldest.is_held);
}

static __always_inline bool is_our_stream(const struct exchange_key *key, const struct call *call)
{
	return key->connection.fd == call->key.fd && key->connection.tid == call->key.tid &&
	       key->connection.pid == call->key.pid;
}

static long lose_stream(void *map, const struct exchange_key *key, struct exchange *exchange,
			struct call_on_connection *on)
{
	bool is_server = on->connection->transport.is_server;
	uint32_t error = closing_error(on->connection);

	if (!is_our_stream(key, on->call))
		return 0;
	/* A server that goes is unavailable, and a client that goes has cancelled. */
	if (exchange->is_grpc)
		end_grpc_call(on->call, exchange, key->number, is_server,
			      is_server == (error == ECANCELED) ? GRPC_UNAVAILABLE
								: GRPC_CANCELLED);
	count_lost(on->call, on->connection, exchange, error);
	bpf_map_delete_elem(map, key);
	return --on->connection->open_streams ? 0 : 1;
}

/* Whether it was waiting for an answer in a protocol that is not HTTP, and got an error. */
static __always_inline bool has_failed_unfollowed(const struct connection *connection)
{
	return connection->life.error && connection->asked_at && !pending(connection) &&
	       !connection->life.is_shut_down &&
	       (is_unclaimed(connection) || connection->protocol == PROTOCOL_DB);
}

GLOBAL_FUNCTION int close_protocol(struct call *call, struct connection *connection)
{
	if (!call || !connection)
		return 0;
	if (has_failed_unfollowed(connection))
		count_failure(call->key.pid, &connection->peer, connection->life.error, 1);
	if (connection->protocol == PROTOCOL_UNKNOWN && connection->http1.failures &&
	    !connection->has_request)
		give_up_on(call, connection);
	if (config.db.enabled && connection->protocol == PROTOCOL_DB)
		db_close(call, connection, closing_error(connection));
	http1_close(call, connection);
	if (connection->open_streams)
		bpf_for_each_map_elem(&exchanges, lose_stream,
				      &(struct call_on_connection){ call, connection }, 0);
	return 0;
}
