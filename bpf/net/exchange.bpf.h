/* The requests of a connection that await their responses, and how each is counted in the end. */
#pragma once

#include "net/connection.bpf.h"
#include "lib/stall.bpf.h"
#include "lib/tally.bpf.h"

struct exchange_key {
	struct connection_key connection;
	uint32_t number; /* in the order of a pipeline, or a stream's id */
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_EXCHANGES);
	__type(key, struct exchange_key);
	__type(value, struct exchange);
} exchanges SEC(".maps");

static __always_inline uint32_t pending(const struct connection *connection)
{
	return connection->begun - connection->ended;
}

static __always_inline const volatile struct event_config *
http_event(const struct connection *connection)
{
	return connection->is_server ? &config.server : &config.client;
}

static __always_inline void count_requests(struct call *call, int64_t count)
{
	__sync_fetch_and_add(&call->totals->requests[role_of(call->connection)], count);
}

/* At a request's first byte. */
GLOBAL_FUNCTION int start_clock(struct connection *connection, const struct socket_thread *scratch)
{
	struct exchange *exchange;

	if (!connection || !scratch)
		return 0;
	exchange = &connection->newest;
	*exchange = (struct exchange){ .start = scratch->now,
				       .stack = connection->caller ?: scratch->stack };
	connection->caller = 0;
	connection->has_request = true;
	if (!connection->is_server || !connection->arrival)
		return 0;
	exchange->has_arrival = true;
	/* A new TLS client could not send it before the handshake, which may have waited too. */
	if (connection->is_tls && connection->handshake_start) {
		exchange->start = connection->handshake_start;
		exchange->queue_ns = connection->handshake_queue_ns;
	} else {
		exchange->start = connection->arrival;
		exchange->queue_ns = connection->read_at - connection->arrival;
	}
	return 0;
}

/* Counts connection->newest, and puts it in `exchanges`. False where there is no room. */
GLOBAL_FUNCTION int store_exchange(CALL_PARTS, uint32_t number)
{
	CALL_FROM_PARTS(call);
	struct exchange exchange = connection->newest;

	count_requests(call, 1);
	if (!bpf_map_update_elem(&exchanges, &(struct exchange_key){ scratch->key, number },
				 &exchange, BPF_ANY))
		return true;
	count_drop(&call->thread, FAMILY_SOCKET, DROP_EXCHANGES_FULL);
	return false;
}

/*
 * The same for HTTP/1, which seldom has more than one at a time, and keeps that at hand. One that
 * finds no room still takes its turn, with no start, so that later responses are paired rightly.
 */
static __always_inline void add_exchange(struct call *call)
{
	struct connection *connection = call->connection;

	if (!pending(connection)) {
		count_requests(call, 1);
		connection->oldest = connection->newest;
	} else {
		store_exchange(PARTS_OF(call), connection->begun);
	}
	connection->begun++;
}

GLOBAL_FUNCTION int remove_oldest(CALL_PARTS)
{
	CALL_FROM_PARTS(call);
	struct exchange_key key = { call->scratch->key, ++connection->ended };
	const struct exchange *next;

	if (!pending(connection))
		return 0;
	next = bpf_map_lookup_elem(&exchanges, &key);
	if (next)
		connection->oldest = *next;
	else
		connection->oldest = (struct exchange){};
	bpf_map_delete_elem(&exchanges, &key);
	return 0;
}

static __always_inline union outcome outcome_of(const struct connection *connection,
						const struct exchange *exchange)
{
	union outcome outcome = {};

	outcome.status = exchange->status;
	outcome.method = exchange->route & ROUTE_METHOD_MASK;
	outcome.is_tls = connection->is_tls;
	return outcome;
}

/* One that has no end is being given up. */
GLOBAL_FUNCTION int send_request_line(CALL_PARTS, const struct exchange *exchange)
{
	CALL_FROM_PARTS(call);
	struct request_line *line = &scratch->request_line;
	uint64_t end;

	if (!exchange || !exchange->start)
		return 0;
	end = exchange->end ?: call->scratch->now;
	if (!wants_line(http_event(connection), end - exchange->start))
		return 0;
	line->line = line_of(call, RECORD_REQUEST_LINE, http_event(connection), exchange->start,
			     end, exchange->stack);
	line->route = exchange->route;
	line->queue_ns = exchange->queue_ns;
	line->peer = connection->peer;
	line->outcome = outcome_of(connection, exchange);
	line->is_server = connection->is_server;
	line->has_arrival = exchange->has_arrival;
	line->is_aborted = !exchange->end;
	return send(&call->thread, line, sizeof(*line));
}

static __always_inline bool wants_request_lines(void)
{
	return config.server.lines || config.client.lines;
}

GLOBAL_FUNCTION int count_answered(CALL_PARTS, const struct exchange *exchange)
{
	CALL_FROM_PARTS(call);
	const struct thread *thread = &call->thread;
	struct tally_key *key = &scratch->tally_key;
	union outcome outcome;

	if (!exchange || !exchange->start)
		return 0;
	*key = (struct tally_key){ thread->pid, FAMILY_SOCKET, TALLY_QUEUE };
	outcome = outcome_of(connection, exchange);
	if (connection->is_server) {
		if (exchange->has_arrival)
			tally_duration(thread, key, exchange->queue_ns);
		else
			count_drop(thread, FAMILY_SOCKET, DROP_NO_ARRIVAL);
		key->type = TALLY_SERVED;
		key->labels[0] = exchange->route;
	} else {
		outcome.port = connection->peer.port;
		key->type = TALLY_REQUESTED;
		key->labels[0] = connection->peer.address[0];
		key->labels[1] = connection->peer.address[1];
	}
	key->labels[2] = outcome.bits;
	tally_duration(thread, key,
		       exchange->end > exchange->start ? exchange->end - exchange->start : 0);
	return wants_request_lines() ? send_request_line(PARTS_OF(call), exchange) : 0;
}

static __always_inline void finish_oldest(struct call *call, uint64_t end)
{
	call->connection->oldest.end = end;
	count_answered(PARTS_OF(call), &call->connection->oldest);
	remove_oldest(PARTS_OF(call));
}

/* TLS takes a whole response at once. It has been sent when the socket has taken as much. */
static __always_inline void finish_unsent(struct call *call)
{
	if (!call->connection->has_unsent)
		return;
	call->connection->has_unsent = false;
	call->connection->unsent.end = call->scratch->now;
	count_answered(PARTS_OF(call), &call->connection->unsent);
}

static long abort_oldest(uint32_t index, struct call_parts *call)
{
	if (wants_request_lines())
		send_request_line(PARTS_OF(call), &call->connection->oldest);
	remove_oldest(PARTS_OF(call));
	return 0;
}

static long forget_oldest(uint32_t index, struct call_parts *call)
{
	remove_oldest(PARTS_OF(call));
	return 0;
}

static long abort_stream(void *map, const struct exchange_key *key, struct exchange *exchange,
			 struct call_parts *call)
{
	if (key->connection.tid != call->scratch->key.tid ||
	    key->connection.pid != call->scratch->key.pid ||
	    key->connection.fd != call->scratch->key.fd)
		return 0;
	if (wants_request_lines())
		send_request_line(PARTS_OF(call), exchange);
	bpf_map_delete_elem(map, key);
	return --call->connection->open_streams ? 0 : 1;
}

static long find_path_end(uint32_t index, struct route_path **path)
{
	char byte = (*path)->text[bounded(index, ROUTE_PATH_SIZE)];

	if (byte && byte != '?' && byte != '#')
		return 0;
	(*path)->length = index;
	return 1;
}

/* Fills in scratch->path from a terminated URL, of at most `length` bytes, that Node has decoded.
 */
GLOBAL_FUNCTION int take_path(struct socket_thread *scratch, uint64_t address, uint64_t length)
{
	struct route_path *path;

	if (!scratch)
		return 0;
	path = &scratch->path;
	path->length = length < ROUTE_PATH_SIZE ? length : ROUTE_PATH_SIZE;
	bpf_probe_read_user_str(path->text, ROUTE_PATH_SIZE + 1, (void *)address);
	bpf_loop(path->length, find_path_end, &path, 0);
	return 0;
}
