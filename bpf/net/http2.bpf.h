/*
 * HTTP/2, with or without TLS. Its headers are compressed against all that came before, so they
 * cannot be read from a connection joined late. They are taken, decoded, from the calls that
 * nghttp2 makes to Node's Http2Session:
 *
 *   HTTP2_HOOK_HEADER:   OnHeaderCallback(handle, frame, name, value, flags, session)
 *   HTTP2_HOOK_RECEIVED: OnFrameReceive(handle, frame, session)
 *   HTTP2_HOOK_SENT:     OnFrameSent(handle, frame, session)
 *   HTTP2_HOOK_DATA:     OnDataChunkReceived(handle, flags, stream_id, data, size, session)
 *
 * Only :method, :path and :status are read. Each stream is an entry of `exchanges`.
 */
#pragma once

#include "net/callers.bpf.h"
#include "net/exchange.bpf.h"

enum {
	FRAME_DATA = 0,
	FRAME_HEADERS = 1,
	FRAME_RST_STREAM = 3
};
#define FLAG_END_STREAM 1

/* Of `base` and `len` in nghttp2_rcbuf, and of `nva` and `nvlen` in nghttp2_headers. */
#define RCBUF_TEXT_OFFSET 16
#define FRAME_FIELDS_OFFSET 40
/* They come first, and there are no more kinds than this. */
#define MAX_PSEUDO_HEADERS 6

/* The names as words. */
#define NAME_METHOD 0x646f6874656d3aULL
#define NAME_PATH 0x687461703aULL
#define NAME_STATUS 0x7375746174733aULL

struct span {
	uint64_t address, length;
};

/* nghttp2_nv */
struct header_field {
	uint64_t name, value, name_length, value_length, flags;
};

static __always_inline struct span span_at(uint64_t address)
{
	struct span span;

	bpf_probe_read_user(&span, sizeof(span), (void *)address);
	return span;
}

/* Keeps the header in scratch->frame if it is one that is wanted. */
static __always_inline bool take_name(struct socket_thread *scratch, struct span name)
{
	uint64_t word = 0;

	if (name.length != sizeof(":path") - 1 && name.length != sizeof(":method") - 1)
		return false;
	bpf_probe_read_user(&word, bounded(name.length, sizeof(word)), (void *)name.address);
	scratch->frame.name = word;
	return word == NAME_METHOD || word == NAME_PATH || word == NAME_STATUS;
}

static __always_inline void take_value(struct socket_thread *scratch, struct span value)
{
	scratch->frame.value = value.address;
	scratch->frame.value_length = value.length;
}

/* Of a frame that is being sent: the method of a request, or the status of a response. */
static long find_sent_header(uint32_t index, struct socket_thread **scratch)
{
	struct span fields = span_at((*scratch)->arguments[1] + FRAME_FIELDS_OFFSET);
	struct header_field field;

	if (index >= fields.length ||
	    bpf_probe_read_user(&field, sizeof(field),
				(void *)fields.address + index * sizeof(field)))
		return 1;
	if (take_name(*scratch, (struct span){ field.name, field.name_length }) &&
	    (*scratch)->frame.name != NAME_PATH) {
		take_value(*scratch, (struct span){ field.value, field.value_length });
		return 1;
	}
	(*scratch)->frame.name = 0;
	return 0;
}

/* Fills in scratch->frame. Returns whether it matters. */
GLOBAL_FUNCTION int read_frame(struct socket_thread *scratch, int hook)
{
	struct http2_frame *frame;

	if (!scratch)
		return false;
	frame = &scratch->frame;
	frame->name = 0;
	if (hook == HTTP2_HOOK_DATA) {
		frame->head = (struct http2_frame_head){ .stream_id = scratch->arguments[2] };
		return true;
	}
	if (hook == HTTP2_HOOK_HEADER) {
		if (!take_name(scratch, span_at(scratch->arguments[2] + RCBUF_TEXT_OFFSET)))
			return false;
		take_value(scratch, span_at(scratch->arguments[3] + RCBUF_TEXT_OFFSET));
	}
	bpf_probe_read_user(&frame->head, sizeof(frame->head), (void *)scratch->arguments[1]);
	/* An even id is the connection's own, or that of a push, which nobody requested. */
	if (frame->head.stream_id % 2 == 0)
		return false;
	if (frame->head.type == FRAME_HEADERS) {
		if (hook == HTTP2_HOOK_SENT)
			bpf_loop(MAX_PSEUDO_HEADERS, find_sent_header, &scratch, 0);
		return true;
	}
	return hook != HTTP2_HOOK_HEADER &&
	       (frame->head.type == FRAME_RST_STREAM ||
		(frame->head.type == FRAME_DATA && frame->head.flags & FLAG_END_STREAM));
}

/* The descriptor that the frame is for. Negative where there is none, or it does not matter. */
GLOBAL_FUNCTION int http2_descriptor(THREAD_PARTS, int hook)
{
	CALL_FROM_THREAD_PARTS(call);
	bool is_frame = hook == HTTP2_HOOK_RECEIVED || hook == HTTP2_HOOK_SENT;
	uint64_t stream, under_tls;
	struct thread_state *state;
	int fd;

	/* One read can hold the frames of many requests. */
	state = hook != HTTP2_HOOK_HEADER && config.server.enabled ? thread_state() : NULL;
	if (state)
		leave_route(state, scratch->sp);
	if (!read_frame(scratch, hook))
		return -1;
	stream = stream_under(is_frame ? scratch->arguments[2] : scratch->arguments[5], 0,
			      &totals->session_listener_word);
	under_tls = stream_under_tls(stream);
	scratch->frame.is_tls = under_tls;
	fd = descriptor_of_stream(under_tls ?: stream);
	if (fd < 0 && scratch->frame.name == NAME_METHOD)
		count_drop(&call->thread, FAMILY_SOCKET, DROP_WITHOUT_SOCKET);
	return fd;
}

static __always_inline struct exchange *open_stream(struct call *call,
						    const struct exchange_key *key)
{
	struct connection *connection = call->connection;
	struct exchange *exchange = NULL;

	start_clock(connection, call->scratch);
	connection->newest.route = connection->is_server ? TEMPLATE_OTHER : 0;
	if (store_exchange(PARTS_OF(call), key->number))
		exchange = bpf_map_lookup_elem(&exchanges, key);
	connection->open_streams += exchange != NULL;
	return exchange;
}

static __always_inline uint8_t read_method(const struct http2_frame *frame)
{
	uint64_t name[METHOD_SIZE / 8] = {};

	if (frame->value_length < METHOD_SIZE)
		bpf_probe_read_user(name, bounded(frame->value_length, METHOD_SIZE),
				    (void *)frame->value);
	return http_method_of(name[0], name[1]);
}

static __always_inline uint16_t read_status(const struct http2_frame *frame)
{
	uint8_t digits[3];

	if (frame->value_length != sizeof(digits) ||
	    bpf_probe_read_user(digits, sizeof(digits), (void *)frame->value))
		return 0;
	return (digits[0] & 15) * 100 + (digits[1] & 15) * 10 + (digits[2] & 15);
}

GLOBAL_FUNCTION int on_request_header(CALL_PARTS)
{
	CALL_FROM_PARTS(call);
	const struct http2_frame *frame = &scratch->frame;
	struct exchange_key key = { scratch->key, frame->head.stream_id };
	struct exchange *exchange = bpf_map_lookup_elem(&exchanges, &key);

	/* If there was no room at its first header, it is not tried, and counted, again. */
	if (!exchange && connection->newest_stream != key.number) {
		connection->newest_stream = key.number;
		exchange = open_stream(call, &key);
	}
	if (!exchange)
		return 0;
	if (frame->name == NAME_METHOD) {
		exchange->route |= read_method(frame);
		return 0;
	}
	take_path(scratch, frame->value, frame->value_length);
	find_template(&scratch->routes, &scratch->path, call->thread.pid);
	exchange->route = found_template(&call->thread, &scratch->routes, &scratch->path) |
			  (exchange->route & ROUTE_METHOD_MASK);
	return 0;
}

/* Gives the exchange the stack of whoever made this side's message. */
static __always_inline void note_sender(struct call *call, struct exchange *exchange)
{
	const struct socket_thread *scratch = call->scratch;
	bool is_server = call->connection->is_server;

	if (!(is_server ? config.server.stacks : config.client.stacks))
		return;
	exchange->stack =
		take_caller(call, is_server ? scratch->arguments[0] : scratch->arguments[2],
			    scratch->frame.head.stream_id);
	tally_stack(&call->thread, http_event(call->connection)->slot, exchange->stack,
		    is_server ? exchange->route : 0, 1);
}

static __always_inline void close_stream(struct call *call, const struct exchange_key *key,
					 struct exchange *exchange, bool is_complete)
{
	if (is_complete && exchange->status) {
		exchange->end = call->scratch->now;
		count_answered(PARTS_OF(call), exchange);
	} else if (wants_request_lines()) {
		send_request_line(PARTS_OF(call), exchange);
	}
	bpf_map_delete_elem(&exchanges, key);
	call->connection->open_streams--;
}

/* Node calls the request's handler, or the listeners for its body, next. */
GLOBAL_FUNCTION int on_request_frame(CALL_PARTS, struct exchange *exchange)
{
	CALL_FROM_PARTS(call);
	struct thread_state *state = thread_state();

	if (!state || !exchange)
		return 0;
	enter_route(state, exchange->route, scratch->sp);
	if (exchange->has_arrival && !exchange->is_announced)
		report_if_delayed(&call->thread, state, config.stall_ns, exchange->route,
				  exchange->start, exchange->start + exchange->queue_ns);
	exchange->is_announced = true;
	return 0;
}

GLOBAL_FUNCTION int on_stream_frame(CALL_PARTS, int hook)
{
	CALL_FROM_PARTS(call);
	const struct http2_frame *frame = &scratch->frame;
	struct exchange_key key = { scratch->key, frame->head.stream_id };
	struct exchange *exchange = bpf_map_lookup_elem(&exchanges, &key);
	uint16_t status = frame->name == NAME_STATUS ? read_status(frame) : 0;
	bool is_response = connection->is_server == (hook == HTTP2_HOOK_SENT);

	if (!exchange) {
		if (status >= 200)
			count_drop(&call->thread, FAMILY_SOCKET, DROP_REQUEST_NOT_SEEN);
		return 0;
	}
	if (status >= 200)
		exchange->status = status;
	if (hook == HTTP2_HOOK_HEADER)
		return 0;
	if (hook == HTTP2_HOOK_SENT && (status >= 200 || frame->name == NAME_METHOD))
		note_sender(call, exchange);
	if (frame->head.type == FRAME_RST_STREAM ||
	    (is_response && frame->head.flags & FLAG_END_STREAM))
		close_stream(call, &key, exchange, frame->head.type != FRAME_RST_STREAM);
	else if (connection->is_server && !is_response)
		on_request_frame(PARTS_OF(call), exchange);
	return 0;
}

GLOBAL_FUNCTION int follow_http2(CALL_PARTS, int hook)
{
	CALL_FROM_PARTS(call);
	const struct http2_frame *frame = &scratch->frame;

	if (!http_event(connection)->enabled)
		return 0;
	connection->is_opaque = connection->shows_plaintext = true;
	connection->is_tls = frame->is_tls;
	if ((frame->name == NAME_METHOD || frame->name == NAME_PATH) &&
	    connection->is_server == (hook == HTTP2_HOOK_HEADER))
		on_request_header(PARTS_OF(call));
	return on_stream_frame(PARTS_OF(call), hook);
}
