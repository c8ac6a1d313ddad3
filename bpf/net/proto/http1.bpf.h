/*
 * Follows HTTP/1 in both directions of a connection, and pairs responses with requests. The bytes
 * come from system calls, or from the TLS hooks.
 *
 * On a connection seen from its start, the first bytes decide whether it is HTTP. On any other, a
 * request is looked for only where the client starts to speak, so never in the middle of a body.
 */
#pragma once

#include "net/exchange.bpf.h"

/* After this many turns without a request, it is another protocol. */
#define MAX_FAILED_TURNS 64
/* The most that bpf_loop() allows. */
#define MAX_STEPS (1 << 23)

#define SWITCHING_PROTOCOLS 101

static __always_inline void note_tls(struct call *call)
{
	bool *uses_tls = &call->totals->uses_tls[role_of(call->connection)];

	call->connection->is_tls = true;
	if (!*uses_tls) {
		*uses_tls = true;
		tell_news(call, FAMILY_TLS);
	}
}

/* A record of a handshake, or of application data. */
static __always_inline bool starts_tls_record(const struct http1_input *input)
{
	return input->end >= 3 && (input->window[0] == 0x16 || input->window[0] == 0x17) &&
	       input->window[1] == 3 && input->window[2] <= 3;
}

static __always_inline void note_other_protocol(struct call *call)
{
	struct connection *connection = call->connection;

	if (connection->is_http || pending(connection))
		return;
	if (!call->totals->may_use_http2) {
		call->totals->may_use_http2 = true;
		tell_news(call, FAMILY_HTTP2);
	}
	if (!connection->is_tls && starts_tls_record(&call->scratch->input))
		note_tls(call);
	else if (connection->is_fresh || ++connection->failures == MAX_FAILED_TURNS)
		connection->is_opaque = true;
}

static __always_inline void on_served_request(struct call *call, struct exchange *exchange)
{
	struct socket_thread *scratch = call->scratch;
	const struct thread_state *state;

	exchange->route |= found_template(&call->thread, &scratch->routes, &call->connection->path);
	scratch->has_several_routes |= scratch->route && scratch->route != exchange->route;
	scratch->route = exchange->route;
	state = config.stall_ns && exchange->has_arrival ? thread_state() : NULL;
	if (state)
		report_if_delayed(&call->thread, state, config.stall_ns, exchange->route,
				  exchange->start, exchange->start + exchange->queue_ns);
}

GLOBAL_FUNCTION int on_request_head(CALL_PARTS)
{
	CALL_FROM_PARTS(call);
	struct exchange *exchange = &connection->newest;

	exchange->route = connection->requests.method;
	if (connection->is_server)
		on_served_request(call, exchange);
	else if (config.client.stacks)
		tally_stack(&call->thread, config.client.slot, exchange->stack, current_route(), 1);
	add_exchange(call);
	return 0;
}

static long step_requests(uint32_t index, struct call_parts *call)
{
	struct connection *connection = call->connection;

	switch (http1_step(&connection->requests, &call->scratch->input, &connection->path)) {
	case HTTP1_BEGIN:
		start_clock(connection, call->scratch);
		return 0;
	case HTTP1_HEAD:
		/* From here, and not from deeper down, to stay within BPF's 512 bytes of stack. */
		if (connection->is_server)
			find_template(&call->scratch->routes, &connection->path,
				      call->scratch->key.pid);
		on_request_head(PARTS_OF(call));
		return 0;
	case HTTP1_DRAINED:
		call->scratch->was_followed = true;
		return 1;
	case HTTP1_INVALID:
		return 1;
	default:
		return 0;
	}
}

static __always_inline bool is_interim(uint16_t status)
{
	return status < 200 && status != SWITCHING_PROTOCOLS;
}

static __always_inline bool opens_tunnel(const struct exchange *exchange)
{
	return exchange->status == SWITCHING_PROTOCOLS ||
	       ((exchange->route & ROUTE_METHOD_MASK) == METHOD_CONNECT && exchange->status < 300);
}

static __always_inline void on_response_head(struct call *call)
{
	struct connection *connection = call->connection;
	struct exchange *exchange = &connection->oldest;

	connection->is_http = true;
	if (is_interim(connection->responses.status))
		return;
	exchange->status = connection->responses.status;
	if ((exchange->route & ROUTE_METHOD_MASK) == METHOD_HEAD || opens_tunnel(exchange))
		http1_omit_body(&connection->responses);
	if (config.server.stacks && connection->is_server) {
		exchange->stack = exchange->stack ?: call->scratch->stack;
		tally_stack(&call->thread, config.server.slot, exchange->stack, exchange->route, 1);
	}
}

static __always_inline void on_response_end(struct call *call)
{
	struct connection *connection = call->connection;

	connection->is_opaque = opens_tunnel(&connection->oldest);
	if (connection->is_tls && connection->is_server) {
		finish_unsent(call);
		connection->unsent = connection->oldest;
		connection->has_unsent = true;
		remove_oldest(PARTS_OF(call));
	} else {
		finish_oldest(call, call->scratch->now);
	}
}

/* Returns whether to go on. */
GLOBAL_FUNCTION int on_response_event(CALL_PARTS, int event)
{
	CALL_FROM_PARTS(call);

	if (event == HTTP1_HEAD && pending(connection)) {
		on_response_head(call);
		return true;
	}
	if (event == HTTP1_HEAD) {
		count_drop(&call->thread, FAMILY_SOCKET, DROP_REQUEST_NOT_SEEN);
		connection->responses.state = HTTP1_IDLE;
		return false;
	}
	if (!is_interim(connection->responses.status))
		on_response_end(call);
	return !connection->is_opaque;
}

static long step_responses(uint32_t index, struct call_parts *call)
{
	struct connection *connection = call->connection;
	int event = http1_step(&connection->responses, &call->scratch->input, &connection->path);

	if (event == HTTP1_NOTHING || event == HTTP1_BEGIN)
		return 0;
	if (event == HTTP1_INVALID)
		return 1;
	if (event != HTTP1_DRAINED && on_response_event(PARTS_OF(call), event))
		return 0;
	call->scratch->was_followed = true;
	return 1;
}

/* What came in place of a response is none, so nothing that is pending can be paired. */
static __always_inline void lose_responses(struct call *call, struct call_parts *parts)
{
	struct connection *connection = call->connection;
	uint32_t count = pending(connection);

	if (!connection->is_http)
		count_requests(call, -(int64_t)count);
	if (connection->is_http || !connection->is_fresh)
		__sync_fetch_and_add(&call->thread.process->drops[FAMILY_SOCKET][DROP_FRAMING_LOST],
				     count);
	if (count) {
		bpf_loop(count, forget_oldest, parts, 0);
		connection->requests.state = HTTP1_IDLE;
		connection->is_in_step = false;
	}
	connection->responses.state = HTTP1_IDLE;
}

static __always_inline bool carries_requests(const struct connection *connection,
					     enum socket_direction direction)
{
	return connection->is_server == (direction == DIRECTION_RECEIVED);
}

/* Whether these bytes may start the message whose writer the user wants to know. */
static __always_inline bool needs_stack(const struct connection *connection,
					enum socket_direction direction)
{
	if (direction != DIRECTION_SENT)
		return false;
	if (connection->is_server)
		return config.server.stacks && pending(connection) &&
		       connection->responses.state < HTTP1_BODY_START;
	return config.client.stacks && !connection->caller &&
	       connection->requests.state == HTTP1_IDLE;
}

static __always_inline void follow_requests(struct call *call, struct call_parts *parts,
					    bool starts_turn)
{
	struct connection *connection = call->connection;
	struct socket_thread *scratch = call->scratch;

	if (!connection->is_in_step && (!starts_turn || pending(connection)))
		return;
	/* More of a body is for that request's listeners. */
	if (connection->is_server && connection->requests.state >= HTTP1_CHUNK_SIZE)
		scratch->route = connection->newest.route;
	scratch->was_followed = false;
	bpf_loop(MAX_STEPS, step_requests, parts, 0);
	connection->is_in_step = scratch->was_followed;
	if (!scratch->was_followed)
		connection->requests.state = HTTP1_IDLE;
}

static __always_inline void follow_responses(struct call *call, struct call_parts *parts,
					     bool starts_turn)
{
	struct connection *connection = call->connection;

	if (!starts_turn && !pending(connection) && connection->responses.state == HTTP1_IDLE)
		return;
	connection->answered_at = call->scratch->now;
	call->scratch->was_followed = false;
	bpf_loop(MAX_STEPS, step_responses, parts, 0);
	if (!call->scratch->was_followed)
		lose_responses(call, parts);
}

/* Takes the bytes in scratch->input. */
GLOBAL_FUNCTION int follow_http(CALL_PARTS, int direction)
{
	CALL_FROM_PARTS(call);
	struct call_parts parts = CALLBACK_PARTS(call);
	bool starts_turn = connection->turn != direction + 1;
	struct thread_state *state;

	connection->turn = direction + 1;
	scratch->route = scratch->has_several_routes = 0;
	scratch->was_followed = true;
	if (carries_requests(connection, direction))
		follow_requests(call, &parts, starts_turn);
	else
		follow_responses(call, &parts, starts_turn);
	if (!scratch->was_followed)
		note_other_protocol(call);
	state = scratch->route ? thread_state() : NULL;
	if (state)
		enter_route(state, scratch->has_several_routes ? 0 : scratch->route, scratch->sp);
	return 0;
}

/* No more of a response will come. */
static __always_inline void end_responses(struct call *call)
{
	struct connection *connection = call->connection;

	if (connection->responses.state != HTTP1_UNTIL_CLOSE || !pending(connection))
		return;
	connection->responses.state = HTTP1_IDLE;
	finish_oldest(call, connection->answered_at);
}

GLOBAL_FUNCTION int end_served_responses(CALL_PARTS)
{
	CALL_FROM_PARTS(call);

	if (connection->is_server)
		end_responses(call);
	return 0;
}

GLOBAL_FUNCTION int close_http(CALL_PARTS)
{
	CALL_FROM_PARTS(call);

	end_responses(call);
	if (connection->has_unsent && wants_request_lines())
		send_request_line(PARTS_OF(call), &connection->unsent);
	bpf_loop(pending(connection), abort_oldest, &CALLBACK_PARTS(call), 0);
	if (connection->open_streams)
		bpf_for_each_map_elem(&exchanges, abort_stream, &CALLBACK_PARTS(call), 0);
	return 0;
}
