/*
 * HTTP/2, with or without TLS. Its headers are compressed against all that came before, so they
 * cannot be read from a connection joined late. It is followed, a frame at a time, in the calls
 * that nghttp2 makes to Node's Http2Session:
 *
 *   HTTP2_HOOK_RECEIVED: OnFrameReceive(handle, frame, session)
 *   HTTP2_HOOK_SENT:     OnFrameSent(handle, frame, session)
 *   HTTP2_HOOK_DATA:     OnDataChunkReceived(handle, flags, stream_id, data, size, session)
 *
 * Each stream is an entry of `exchanges`.
 */
#pragma once

#include "net/callers.bpf.h"
#include "net/grpc.bpf.h"
#include "net/http2_fields.bpf.h"

/* Fills in hit->frame. Returns whether it matters. */
static __always_inline bool read_frame(struct hook_call *hit, enum http_hook hook)
{
	struct http2_frame *frame = &hit->frame;

	hit->fields = (struct http2_fields){};
	if (hook == HTTP2_HOOK_DATA) {
		*frame = (struct http2_frame){ .stream_id = hit->arguments[2] };
		return true;
	}
	bpf_probe_read_user(frame, sizeof(*frame), (void *)hit->arguments[1]);
	hit->fields.is_last = frame->flags & FLAG_END_STREAM;
	/* An even id is the connection's own, or that of a push, which nobody requested. */
	if (frame->stream_id % 2 == 0)
		return frame->type == FRAME_SETTINGS;
	return frame->type == FRAME_HEADERS || frame->type == FRAME_RST_STREAM ||
	       (frame->type == FRAME_DATA && (hit->fields.is_last || hook == HTTP2_HOOK_RECEIVED));
}

/* The descriptor that the frame is for. Negative where there is none, or it does not matter. */
GLOBAL_FUNCTION int http2_descriptor(struct hook_call *hit, struct socket_process *process,
				     int hook)
{
	uint64_t stream, under_tls;
	int fd;

	if (!hit || !process || !read_frame(hit, hook))
		return -1;
	if (hit->frame.type == FRAME_HEADERS &&
	    !read_fields(hit, &process->places, hook == HTTP2_HOOK_SENT))
		drop(&hit->call, DROP_HEADERS_UNREADABLE, 1);
	stream = stream_under(hook == HTTP2_HOOK_DATA ? hit->arguments[5] : hit->arguments[2], 0,
			      &process->places.session_listener);
	fd = descriptor_of_stream(stream);
	under_tls = fd < 0 ? stream_under_tls(stream) : 0;
	hit->is_tls = under_tls;
	if (under_tls)
		fd = descriptor_of_stream(under_tls);
	if (fd < 0 && hit->fields.is_request)
		drop(&hit->call, DROP_WITHOUT_SOCKET, 1);
	return fd;
}

/* The stack of whoever made this side's message. */
static __always_inline void note_sender(const struct hook_call *hit, bool is_server,
					struct exchange *exchange)
{
	const volatile struct event_config *event = is_server ? &config.server : &config.client;

	if (!wants_stacks() || !event->stacks)
		return;
	exchange->stack = take_caller(&hit->call, is_server ? hit->arguments[0] : hit->arguments[2],
				      hit->frame.stream_id);
	count_stack(event->slot, exchange->stack, is_server ? exchange->route : 0);
}

GLOBAL_FUNCTION int open_stream(struct hook_call *hit, struct connection *connection)
{
	struct exchange *exchange;
	struct call *call;

	if (!hit || !connection)
		return 0;
	call = &hit->call;
	exchange = &connection->newest;
	start_clock(call, connection, hit->frame.length);
	read_url(hit, hit->fields.path, hit->fields.method);
	exchange->route = hit->fields.method;
	exchange->is_held = hit->url.is_held;
	exchange->has_more = !hit->fields.is_last;
	exchange->is_grpc = hit->fields.is_grpc && begin_grpc_call(hit, exchange->start);
	if (connection->transport.is_server) {
		route_request(call, exchange, &hit->url_text.path);
		announce_request(call, exchange);
	} else {
		note_sender(hit, false, exchange);
		if (connection->transport.kind == SOCKET_TCP &&
		    bpf_probe_read_user_str(blank_name(call), PEER_NAME_SIZE,
					    (void *)hit->fields.authority) > 1)
			name_peer(call, &connection->peer, false);
	}
	count_requests(call, role_of(connection), 1);
	if (store_exchange(call, connection, hit->frame.stream_id))
		connection->open_streams++;
	else
		bpf_map_delete_elem(&grpc_calls,
				    &(struct exchange_key){ call->key, hit->frame.stream_id });
	return 0;
}

static __always_inline void end_request(const struct call *call, struct exchange *exchange)
{
	exchange->is_held |= exchange->is_grpc && call->now >= exchange->start + LONG_STREAM_NS;
	exchange->has_more = false;
}

GLOBAL_FUNCTION int on_stream_frame(struct hook_call *hit, struct connection *connection, int hook)
{
	bool is_response, is_last;
	struct exchange *exchange;
	struct exchange_key key;

	if (!hit || !connection)
		return 0;
	key = (struct exchange_key){ hit->call.key, hit->frame.stream_id };
	exchange = bpf_map_lookup_elem(&exchanges, &key);
	if (!exchange) {
		if (hit->fields.status >= 200)
			drop(&hit->call, DROP_REQUEST_NOT_SEEN, 1);
		return 0;
	}
	is_response = connection->transport.is_server == (hook == HTTP2_HOOK_SENT);
	is_last = hit->fields.is_last;
	if (hit->fields.status >= 200) {
		exchange->status = hit->fields.status;
		exchange->is_held |= hit->fields.is_held;
		if (exchange->has_new_route)
			settle_route(&hit->call, exchange);
		if (hook == HTTP2_HOOK_SENT)
			note_sender(hit, true, exchange);
		if (exchange->is_grpc && !is_last)
			note_grpc_answer(hit);
	}
	if (exchange->is_grpc && (hit->frame.type == FRAME_RST_STREAM || (is_response && is_last)))
		end_grpc_call(&hit->call, exchange, key.number, connection->transport.is_server,
			      grpc_status_of_frame(hit, exchange->status, is_response));
	if (hit->frame.type == FRAME_RST_STREAM) {
		count_lost(&hit->call, connection, exchange,
			   hook == HTTP2_HOOK_SENT ? ECANCELED : ECONNRESET);
	} else if (is_response && is_last) {
		count_answered(&hit->call, connection, exchange);
	} else {
		/* Node calls the listeners for a request's body next. */
		if (!is_response && connection->transport.is_server)
			hit->call.route = exchange->route;
		if (!is_response && is_last)
			end_request(&hit->call, exchange);
		return 0;
	}
	bpf_map_delete_elem(&exchanges, &key);
	connection->open_streams--;
	return 0;
}

GLOBAL_FUNCTION int follow_http2(struct hook_call *hit, struct connection *connection, int hook)
{
	if (!hit || !connection || !http_event(connection)->enabled)
		return 0;
	connection->protocol = PROTOCOL_HTTP2;
	connection->tls.shows_plaintext = true;
	connection->transport.is_tls = hit->is_tls;
	if (hit->fields.is_request)
		open_stream(hit, connection);
	else if (hit->frame.type != FRAME_SETTINGS)
		on_stream_frame(hit, connection, hook);
	if (hook == HTTP2_HOOK_RECEIVED)
		connection->read.passed += FRAME_HEAD_SIZE + hit->frame.length;
	else if (hook == HTTP2_HOOK_SENT && hit->frame.type <= FRAME_HEADERS)
		connection->has_question |= hit->fields.is_last;
	return 0;
}
