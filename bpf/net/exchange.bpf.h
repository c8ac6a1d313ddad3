/* A request from its first byte to its end, whatever the protocol, and how each end is counted. */
#pragma once

#include "net/arrival.bpf.h"
#include "net/route.bpf.h"
#include "net/served.bpf.h"

/* A request that takes this long is rare, and worth a closer look. */
#define SLOW_REQUEST_NS 100000000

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

static __always_inline struct exchange *stored_exchange(const struct call *call, uint32_t number)
{
	return bpf_map_lookup_elem(&exchanges, &(struct exchange_key){ call->key, number });
}

static __always_inline void count_requests(const struct call *call, uint64_t role, int64_t count)
{
	struct socket_process *process = process_in(call->slot);

	if (process)
		__sync_fetch_and_add(&process->totals.requests[role], count);
}

/* Makes connection->newest, of a request that lies at `offset` in the latest read. */
static __always_inline void start_clock(const struct call *call, struct connection *connection,
					uint32_t offset)
{
	const struct transport *transport = &connection->transport;
	struct exchange *exchange = &connection->newest;

	*exchange = (struct exchange){ .start = call->now, .shape = call->shape, .weight = 1 };
	if (wants_stacks()) {
		exchange->stack = connection->caller ?: call->stack;
		connection->caller = 0;
	}
	connection->has_request = true;
	if (!transport->is_server || !transport->arrival)
		return;
	exchange->has_arrival = true;
	exchange->start = transport->arrival;
	if (transport->is_tls && connection->tls.handshake_start) {
		exchange->start = connection->tls.handshake_start;
		exchange->queue_ns = connection->tls.handshake_queue_ns;
		return;
	}
	if (transport->may_be_pile)
		find_in_pile(connection, connection->read.passed + offset, &exchange->start);
	exchange->queue_ns = transport->read_at - exchange->start;
}

/* Puts connection->newest in `exchanges`. False where there is no room. */
GLOBAL_FUNCTION int store_exchange(struct call *call, const struct connection *connection,
				   uint32_t number)
{
	struct exchange exchange;

	if (!call || !connection)
		return false;
	exchange = connection->newest;
	if (!bpf_map_update_elem(&exchanges, &(struct exchange_key){ call->key, number }, &exchange,
				 BPF_ANY))
		return true;
	drop(call, DROP_EXCHANGES_FULL, 1);
	return false;
}

GLOBAL_FUNCTION int report_delayed(struct call *call, const struct exchange *exchange)
{
	if (call && exchange)
		report_victims(call, VICTIM_REQUEST, 1, exchange->route, exchange->start,
			       exchange->start + exchange->queue_ns);
	return 0;
}

/* For a request that is served, as Node is about to call its handler. */
static __always_inline void announce_request(struct call *call, const struct exchange *exchange)
{
	call->has_several_routes |= call->route && call->route != exchange->route;
	call->route = exchange->route;
	if (exchange->has_arrival &&
	    may_have_waited_for_stall(call, exchange->start, exchange->start + exchange->queue_ns))
		report_delayed(call, exchange);
}

static __always_inline union outcome outcome_of(const struct connection *connection,
						const struct exchange *exchange)
{
	union outcome outcome = {};

	outcome.status = exchange->status;
	outcome.method = exchange->route & ROUTE_METHOD_MASK;
	outcome.is_tls = connection->transport.is_tls;
	outcome.is_held = exchange->is_held;
	return outcome;
}

/* `error` is 0 for one that was answered. */
GLOBAL_FUNCTION int send_request_line(struct call *call, const struct connection *connection,
				      const struct exchange *exchange, uint32_t error)
{
	struct request_line *line;

	if (!call || !connection || !exchange ||
	    !wants_line(http_event(connection), call->now - exchange->start))
		return 0;
	line = &call->record.request;
	line->line = line_for(call, RECORD_REQUEST_LINE, http_event(connection), exchange->start,
			      exchange->stack);
	line->route = exchange->route;
	line->queue_ns = exchange->queue_ns;
	line->peer = connection->peer;
	line->outcome = outcome_of(connection, exchange);
	line->is_server = connection->transport.is_server;
	line->has_arrival = exchange->has_arrival;
	line->is_grpc = exchange->is_grpc;
	line->grpc_result = exchange->grpc_result;
	line->is_aborted = line->error = error;
	return report(call, line, sizeof(*line));
}

static __always_inline bool wants_request_lines(void)
{
	return config.server.lines || config.client.lines;
}

GLOBAL_FUNCTION int count_requested(uint32_t pid, const struct peer *peer, uint64_t outcome,
				    uint32_t count, uint64_t ns)
{
	struct tally_key key;

	if (!peer)
		return 0;
	key = by_peer(pid, TALLY_REQUESTED, peer, (union outcome){ outcome });
	count_as(&key, count, ns);
	return 0;
}

/* It ends at call->now. */
GLOBAL_FUNCTION int count_answered(struct call *call, const struct connection *connection,
				   const struct exchange *exchange)
{
	struct socket_process *process = call ? process_in(call->slot) : NULL;
	uint64_t ns, outcome;

	if (!process || !connection || !exchange || !exchange->start)
		return 0;
	ns = call->now > exchange->start ? call->now - exchange->start : 0;
	outcome = outcome_of(connection, exchange).bits;
	if (connection->transport.is_server)
		count_served(process, exchange, outcome, ns);
	else
		count_requested(call->key.pid, &connection->peer, outcome, exchange->weight, ns);
	return wants_request_lines() ? send_request_line(call, connection, exchange, 0) : 0;
}

GLOBAL_FUNCTION int count_unanswered(uint32_t pid, uint64_t route, int is_held, uint32_t count)
{
	struct tally_key key =
		by_route(pid, TALLY_UNANSWERED, route, (union outcome){ .is_held = is_held });

	count_as(&key, count, 0);
	return 0;
}

/*
 * For one whose response will never be whole. `error` is ECANCELED where this side gave up, which a
 * client also does with a response that it has no more use for.
 */
GLOBAL_FUNCTION int count_cut_short(struct call *call, const struct connection *connection,
				    const struct exchange *exchange, uint32_t error)
{
	if (!call || !connection || !exchange || !exchange->start)
		return 0;
	if (connection->transport.is_server)
		count_unanswered(call->key.pid, exchange->route, exchange->is_held,
				 exchange->weight);
	else if (error != ECANCELED || !(exchange->status || exchange->is_held))
		count_failure(call->key.pid, &connection->peer, error, exchange->weight);
	return wants_request_lines() ? send_request_line(call, connection, exchange, error) : 0;
}

/* For one whose connection or stream has gone. That is how an event stream is meant to end. */
static __always_inline void count_lost(struct call *call, const struct connection *connection,
				       struct exchange *exchange, uint32_t error)
{
	if (exchange->has_new_route)
		settle_route(call, exchange);
	if (exchange->is_held && exchange->status)
		count_answered(call, connection, exchange);
	else
		count_cut_short(call, connection, exchange, error);
}

/* For one whose last byte has just been read, or been taken by the socket. */
static __always_inline void count_ended(struct call *call, const struct connection *connection,
					const struct exchange *exchange)
{
	const struct transport *transport = &connection->transport;

	if (call->now > exchange->start + SLOW_REQUEST_NS && transport->is_server &&
	    !exchange->is_held && transport->kind == SOCKET_TCP && peer_had_left(transport->sock))
		count_cut_short(call, connection, exchange, ECONNRESET);
	else
		count_answered(call, connection, exchange);
}

/* Why the requests that a connection still has, as it is closed, come to nothing. */
static __always_inline uint32_t closing_error(const struct connection *connection)
{
	return connection->life.error ?: connection->life.has_ended ? ECONNRESET : ECANCELED;
}

/* For the callback of a loop. */
struct call_on_connection {
	struct call *call;
	struct connection *connection;
};
