/*
 * Follows HTTP/1 in both directions of a connection, and pairs responses with requests. The bytes
 * come from system calls, or from the TLS hooks.
 *
 * On a connection that was open before attach, a request is looked for only where the client starts
 * to speak, so never in the middle of a body.
 */
#pragma once

#include "net/exchange.bpf.h"
#include "net/proto/http1.h"

/* The most that bpf_loop() allows. */
#define MAX_STEPS (1 << 23)

/*
 * A connection seldom has more than one request at a time, and keeps that at hand. One that finds
 * no room still takes its turn, with no start, so that later responses are paired rightly.
 */
static __always_inline void add_exchange(struct call *call, struct connection *connection)
{
	count_requests(call, role_of(connection), 1);
	if (!pending(connection)) {
		connection->oldest = connection->newest;
	} else {
		connection->http1.has_pipelined = true;
		store_exchange(call, connection, connection->http1.begun);
	}
	connection->http1.begun++;
	connection->http1.skips_response = false;
}

GLOBAL_FUNCTION int take_next_exchange(const struct call *call, struct connection *connection)
{
	const struct exchange *next;
	struct exchange_key key;

	if (!call || !connection)
		return 0;
	key = (struct exchange_key){ call->key, connection->http1.ended };
	next = bpf_map_lookup_elem(&exchanges, &key);
	if (next)
		connection->oldest = *next;
	else
		connection->oldest = (struct exchange){};
	bpf_map_delete_elem(&exchanges, &key);
	return 0;
}

static __always_inline void remove_oldest(const struct call *call, struct connection *connection)
{
	if (++connection->http1.ended != connection->http1.begun)
		take_next_exchange(call, connection);
}

static __always_inline void on_request_head(struct call *call, struct connection *connection)
{
	struct exchange *exchange = &connection->newest;

	exchange->route = connection->requests.method;
	exchange->is_held = connection->requests.is_held;
	if (connection->transport.is_server) {
		route_request(call, exchange, &connection->text.path);
		announce_request(call, exchange);
	} else {
		name_by_host(call, connection);
		if (config.client.stacks)
			count_stack(config.client.slot, exchange->stack, current_route());
	}
	add_exchange(call, connection);
}

static long step_requests(uint32_t index, struct call_on_connection *on)
{
	struct connection *connection = on->connection;
	struct call *call = on->call;
	uint32_t offset = call->size - input_left(&call->input);
	int events = http1_step(&connection->requests, &call->input, &connection->text);

	/* Where plaintext lies among the encrypted bytes is known only roughly, so aim further in.
	 */
	if (connection->transport.is_tls)
		offset = (offset + call->size - input_left(&call->input)) / 2;
	if (events & HTTP1_BEGIN)
		start_clock(call, connection, offset);
	if (events & HTTP1_HEAD)
		on_request_head(call, connection);
	call->was_followed = !(events & HTTP1_INVALID);
	return events >= HTTP1_DRAINED;
}

static __always_inline bool is_interim(uint16_t status)
{
	return status < 200 && status != SWITCHING_PROTOCOLS;
}

static __always_inline struct known_shape *place_of_shape(struct socket_process *process,
							  uint64_t shape)
{
	return &process->shapes[bounded(shape >> 32, KNOWN_SHAPES)];
}

/* Teaches the quick path the route of such paths, and how their responses are laid out. */
static __always_inline void learn_shape(const struct call *call,
					const struct connection *connection)
{
	const struct exchange *exchange = &connection->oldest;
	struct socket_process *process = process_in(call->slot);

	if (process && !exchange->is_held && exchange->status >= 200 &&
	    exchange->status != NOT_FOUND &&
	    (exchange->route & ~ROUTE_METHOD_MASK) != TEMPLATE_OTHER)
		*place_of_shape(process, exchange->shape) =
			(struct known_shape){ exchange->shape ^ exchange->route, exchange->route,
					      connection->responses.length_at };
}

static __always_inline void on_response_head(struct call *call, struct connection *connection)
{
	struct exchange *exchange = &connection->oldest;

	exchange->status = connection->responses.status;
	exchange->is_held |= connection->responses.is_held;
	if (exchange->has_new_route)
		settle_route(call, exchange);
	if (exchange->shape)
		learn_shape(call, connection);
	if (config.server.stacks && connection->transport.is_server) {
		exchange->stack = exchange->stack ?: call->stack;
		count_stack(config.server.slot, exchange->stack, exchange->route);
	}
}

/* TLS takes a whole response at once. It has been sent when the socket has taken as much. */
GLOBAL_FUNCTION int finish_unsent(struct call *call, struct connection *connection)
{
	if (!call || !connection || !connection->tls.unsent.start)
		return 0;
	count_ended(call, connection, &connection->tls.unsent);
	connection->tls.unsent.start = 0;
	return 0;
}

static __always_inline void on_response_end(struct call *call, struct connection *connection)
{
	struct exchange *exchange = &connection->oldest;

	if (http1_opens_tunnel(exchange->route & ROUTE_METHOD_MASK, exchange->status))
		connection->protocol = exchange->status == SWITCHING_PROTOCOLS ? PROTOCOL_WEBSOCKET
									       : PROTOCOL_OTHER;
	if (connection->transport.is_tls && connection->transport.is_server) {
		finish_unsent(call, connection);
		connection->tls.unsent = *exchange;
	} else {
		count_ended(call, connection, exchange);
	}
	remove_oldest(call, connection);
}

static long step_responses(uint32_t index, struct call_on_connection *on)
{
	struct connection *connection = on->connection;
	struct http1_stream *responses = &connection->responses;
	struct call *call = on->call;
	int events;

	responses->method = pending(connection) ? connection->oldest.route & ROUTE_METHOD_MASK : 0;
	events = http1_step(responses, &call->input, &connection->text);
	call->was_followed = !(events & HTTP1_INVALID);
	if (events & HTTP1_HEAD && !pending(connection)) {
		drop(call, DROP_REQUEST_NOT_SEEN, 1);
		http1_reset(responses);
		return 1;
	}
	if (events & HTTP1_HEAD)
		connection->protocol = PROTOCOL_HTTP1;
	if (events & HTTP1_HEAD && !is_interim(responses->status))
		on_response_head(call, connection);
	if (events & HTTP1_END && !is_interim(responses->status))
		on_response_end(call, connection);
	return events >= HTTP1_DRAINED || connection->protocol > PROTOCOL_HTTP1;
}

static long forget_oldest(uint32_t index, struct call_on_connection *on)
{
	remove_oldest(on->call, on->connection);
	return 0;
}

/* What came in place of a response is none, so nothing that is pending can be paired. */
GLOBAL_FUNCTION int lose_responses(struct call *call, struct connection *connection)
{
	uint32_t count;

	if (!call || !connection || !pending(connection))
		return 0;
	count = pending(connection);
	if (connection->protocol != PROTOCOL_HTTP1)
		count_requests(call, role_of(connection), -(int64_t)count);
	if (connection->protocol == PROTOCOL_HTTP1 || !connection->life.is_fresh)
		drop(call, DROP_FRAMING_LOST, count);
	bpf_loop(count, forget_oldest, &(struct call_on_connection){ call, connection }, 0);
	http1_reset(&connection->requests);
	connection->http1.is_in_step = false;
	return 0;
}

/*
 * Over budget, at a response's first byte: whether to leave it unread. One that is read then stands
 * for those that were not. Any that is slow or unusual is read, and stands for itself.
 */
GLOBAL_FUNCTION int skip_response(struct call *call, struct connection *connection)
{
	struct socket_process *process = call ? process_in(call->slot) : NULL;
	struct thinning *thinning;
	struct exchange *exchange;
	uint64_t role;

	if (!process || !connection)
		return false;
	thinning = &process->thinning;
	exchange = &connection->oldest;
	role = role_of(connection);
	if (connection->protocol != PROTOCOL_HTTP1 || connection->http1.has_pipelined ||
	    exchange->weight != 1 || exchange->has_new_route || exchange->is_held ||
	    call->now > exchange->start + SLOW_REQUEST_NS)
		return false;
	if (++thinning->turn[role] >= thinning->weight) {
		thinning->turn[role] = 0;
		thinning->chosen[role] = bpf_get_prandom_u32() & (thinning->weight - 1);
	}
	if (thinning->turn[role] == thinning->chosen[role]) {
		exchange->weight = thinning->weight;
		return false;
	}
	process->totals.unread_responses[role]++;
	connection->http1.skips_response = true;
	connection->http1.ended++;
	return true;
}

static __always_inline bool may_skip_response(const struct call *call,
					      const struct connection *connection)
{
	const struct socket_process *process = process_in(call->slot);

	return process && process->thinning.weight > 1 && pending(connection) &&
	       !http_event(connection)->lines && !http_event(connection)->stacks;
}

static __always_inline void follow_requests(struct call *call, struct connection *connection,
					    bool starts_turn)
{
	struct http1_pairing *http1 = &connection->http1;

	if (!http1->is_in_step && (!starts_turn || pending(connection)))
		return;
	/* More of a body is for that request's listeners. */
	if (connection->transport.is_server && connection->requests.has_body)
		call->route = connection->newest.route;
	bpf_loop(MAX_STEPS, step_requests, &(struct call_on_connection){ call, connection }, 0);
	http1->is_in_step = call->was_followed;
}

static __always_inline void follow_responses(struct call *call, struct connection *connection,
					     bool starts_turn)
{
	struct http1_stream *responses = &connection->responses;

	if (connection->http1.skips_response)
		return;
	if (responses->state == HTTP1_IDLE &&
	    ((!starts_turn && !pending(connection)) ||
	     (may_skip_response(call, connection) && skip_response(call, connection))))
		return;
	bpf_loop(MAX_STEPS, step_responses, &(struct call_on_connection){ call, connection }, 0);
	if (responses->state == HTTP1_UNTIL_CLOSE)
		connection->answered_at = call->now;
	if (!call->was_followed)
		lose_responses(call, connection);
}

static __always_inline bool carries_requests(const struct connection *connection,
					     enum socket_direction direction)
{
	return connection->transport.is_server == (direction == DIRECTION_RECEIVED);
}

/* Takes the bytes in call->input, and sets call->was_followed. */
static __always_inline void http1_feed(struct call *call, struct connection *connection,
				       enum socket_direction direction)
{
	bool starts_turn = connection->http1.turn != direction + 1;

	connection->http1.turn = direction + 1;
	call->was_followed = true;
	if (carries_requests(connection, direction))
		follow_requests(call, connection, starts_turn);
	else
		follow_responses(call, connection, starts_turn);
}

/* Whether the next bytes sent may start the message whose writer the user wants to know. */
static __always_inline bool http1_needs_stack(const struct connection *connection)
{
	if (connection->protocol > PROTOCOL_HTTP1)
		return false;
	if (connection->transport.is_server)
		return config.server.stacks && pending(connection) &&
		       !connection->responses.has_body;
	return config.client.stacks && !connection->caller &&
	       connection->requests.state == HTTP1_IDLE;
}

/* No more of a response will come, which is the end of one that has no length. */
GLOBAL_FUNCTION int http1_end_responses(struct call *call, struct connection *connection)
{
	uint64_t now;

	if (!call || !connection || connection->responses.state != HTTP1_UNTIL_CLOSE ||
	    !pending(connection))
		return 0;
	http1_reset(&connection->responses);
	now = call->now;
	call->now = connection->answered_at;
	count_answered(call, connection, &connection->oldest);
	call->now = now;
	remove_oldest(call, connection);
	return 0;
}

static long lose_oldest(uint32_t index, struct call_on_connection *on)
{
	count_lost(on->call, on->connection, &on->connection->oldest,
		   closing_error(on->connection));
	remove_oldest(on->call, on->connection);
	return 0;
}

static __always_inline void http1_close(struct call *call, struct connection *connection)
{
	http1_end_responses(call, connection);
	count_lost(call, connection, &connection->tls.unsent, closing_error(connection));
	bpf_loop(pending(connection), lose_oldest, &(struct call_on_connection){ call, connection },
		 0);
}
