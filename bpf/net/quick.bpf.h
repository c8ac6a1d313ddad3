/*
 * The quick path, for what most of a server's calls are: the read of one plain GET on a connection
 * that is kept alive, and the write of its whole response. It hashes no key and runs no parser.
 *
 * It does just what the general path would, and leaves the connection as that would. Wherever it is
 * in doubt it changes nothing and says so, and the general path takes the call.
 */
#pragma once

#include "net/proto/http1.bpf.h"
#include "net/proto/http1_glance.h"

/* For the general path, at the end of each read or write. */
static __always_inline void judge_ordinary(struct connection *connection)
{
	const struct transport *transport = &connection->transport;

	connection->http1.is_ordinary =
		connection->protocol == PROTOCOL_HTTP1 && transport->is_server &&
		!transport->is_tls && transport->kind == SOCKET_TCP &&
		connection->http1.is_in_step && connection->requests.state == HTTP1_IDLE &&
		!connection->requests.carried && connection->responses.state == HTTP1_IDLE;
}

static __always_inline bool read_quickly(struct call *call, struct connection *connection,
					 struct socket_process *process,
					 const struct socket_stamp *stamp)
{
	struct transport *transport = &connection->transport;
	uint64_t arrival = stamped_arrival(stamp, call->now), route;
	const struct known_shape *known;

	if (stamp->sock != transport->sock || stamp->segments != transport->segments + 1 ||
	    pending(connection) || !arrival || !input_open(&call->input))
		return false;
	call->shape = config.route_seed;
	call->shape = glance_at_request(&call->input, &call->shape);
	known = place_of_shape(process, call->shape);
	route = READ_ONCE(known->route);
	if (!call->shape || known->check != (call->shape ^ route))
		return false;

	transport->read_at = transport->active_at = call->now;
	transport->arrival = arrival;
	transport->segments = stamp->segments;
	connection->oldest =
		(struct exchange){ arrival,	call->now - arrival, route, .shape = call->shape,
				   .weight = 1, .has_arrival = true };
	connection->http1.begun++;
	connection->http1.turn = DIRECTION_RECEIVED + 1;
	connection->http1.skips_response = false;
	__sync_fetch_and_add(&process->totals.requests[ROLE_SERVER], 1);
	announce_request(call, &connection->oldest);
	return true;
}

static __always_inline bool write_quickly(struct call *call, struct connection *connection,
					  struct socket_process *process)
{
	struct exchange *exchange = &connection->oldest;
	uint64_t end;

	if (pending(connection) != 1 || !exchange->shape || exchange->has_new_route ||
	    exchange->is_held || call->now > exchange->start + SLOW_REQUEST_NS)
		return false;
	end = departure(connection, call->now);
	if (process->thinning.weight == 1 || !skip_response(call, connection)) {
		if (!input_open(&call->input))
			return false;
		exchange->status = glance_at_response(
			&call->input, place_of_shape(process, exchange->shape)->length_at);
		if (!exchange->status)
			return false;
		count_served(process, exchange, outcome_of(connection, exchange).bits,
			     end > exchange->start ? end - exchange->start : 0);
		connection->http1.ended++;
	}
	connection->transport.active_at = end;
	connection->http1.turn = DIRECTION_SENT + 1;
	return true;
}

/* For the bytes in call->input. Returns whether it has seen to them. */
static __always_inline bool follow_quickly(struct call *call, struct socket_process *process,
					   const struct socket_thread *thread, bool receives)
{
	struct connection *connection = direct_place(call->key.tid, call->key.fd);

	if (!connection || connection->claim != claim_of(call->key.tid, call->key.fd) ||
	    !connection->http1.is_ordinary ||
	    !(receives ? read_quickly(call, connection, process, &thread->stamp)
		       : write_quickly(call, connection, process)))
		return false;
	if (config.net.enabled)
		__sync_fetch_and_add(&process->totals.net_bytes[bounded(receives, DIRECTION_COUNT)],
				     call->size);
	return true;
}
