/*
 * Finds where HTTP/1 messages start and end (RFC 9112), in one direction of a connection.
 *
 * Heads are examined eight bytes at a time, and bodies are stepped over. The bytes may be split
 * anywhere: what is cut too short to be judged is carried over, and put before the next ones. All
 * that is kept of a message is its method, its path or its host, its status, and whether it is
 * held.
 *
 * Call http1_step() until it returns HTTP1_DRAINED or HTTP1_INVALID.
 */
#pragma once

#include "http_method.h"
#include "net/proto/http1_header.h"

#define HTTP1_WORDS_PER_TURN 6
#define HTTP1_TURNS_PER_STEP 4096
#define SWITCHING_PROTOCOLS 101

_Static_assert(HTTP1_CARRY_SIZE == INPUT_LOOKAHEAD, "all that is looked ahead at may be carried");

/* What happened in a step, in this order. A step goes no further than the end of one message. */
enum http1_event {
	HTTP1_BEGIN = 1 << 0,
	HTTP1_HEAD = 1 << 1, /* it is complete */
	HTTP1_END = 1 << 2,
	HTTP1_DRAINED = 1 << 3,
	HTTP1_INVALID = 1 << 4, /* the stream is idle again */
};

/* What a step works on. */
struct http1_parser {
	struct http1_stream *stream;
	struct input *input;
	struct http1_text *text;
};

PORTABLE_INLINE void http1_reset(struct http1_stream *stream)
{
	stream->state = HTTP1_IDLE;
	stream->carried = 0;
	stream->has_body = false;
}

/* What follows such a response is no longer HTTP. */
PORTABLE_INLINE bool http1_opens_tunnel(uint8_t method, uint16_t status)
{
	return status == SWITCHING_PROTOCOLS || (method == METHOD_CONNECT && status / 100 == 2);
}

/* From here on, each function moves the stream on, and returns the events that this makes. */
PORTABLE_INLINE int http1_enter(struct http1_stream *stream, enum http1_state state)
{
	stream->state = state;
	return 0;
}

PORTABLE_INLINE int http1_finish(struct http1_stream *stream, enum http1_event event)
{
	http1_reset(stream);
	return event;
}

PORTABLE_INLINE int http1_skip_line_then(struct http1_stream *stream, enum http1_state state)
{
	stream->after_line = state;
	return http1_enter(stream, HTTP1_SKIP_LINE);
}

/* For what is left in the window, which must be less than INPUT_LOOKAHEAD. */
GLOBAL_FUNCTION int http1_carry_over(struct http1_stream *stream, struct input *input,
				     struct http1_text *text)
{
	uint64_t count;

	if (!stream || !input || !text)
		return 0;
	count = bounded(input_available(input), HTTP1_CARRY_SIZE);
	copy_bytes(text->carry[bounded(stream->is_response, 2)], input_bytes(input), count);
	stream->carried = count;
	input->at = input->end;
	return 0;
}

PORTABLE_INLINE int http1_wait(const struct http1_parser *parser)
{
	return http1_carry_over(parser->stream, parser->input, parser->text);
}

PORTABLE_INLINE int http1_refill(const struct http1_parser *parser)
{
	struct http1_stream *stream = parser->stream;
	struct input *input = parser->input;
	uint64_t carried = bounded(stream->carried, HTTP1_CARRY_SIZE);

	if (!input->buffer_left && !input->vectors_left)
		return HTTP1_DRAINED;
	if (!input->buffer_left && !input_next_buffer(input))
		return http1_finish(stream, HTTP1_INVALID);
	if (!input->buffer_left || stream->state >= HTTP1_BODY)
		return 0;
	if (carried)
		copy_bytes(input->window, parser->text->carry[bounded(stream->is_response, 2)],
			   carried);
	stream->carried = 0;
	return input_fill(input, carried) ? 0 : http1_finish(stream, HTTP1_INVALID);
}

/* Whether the bytes that have come agree with the start of `literal`, of `size` up to 8. */
PORTABLE_INLINE bool http1_may_be(const struct input *input, uint64_t literal, uint32_t size)
{
	uint32_t available = input_available(input);

	return !first_bytes(WORD_AT(input_bytes(input)) ^ literal,
			    available < size ? available : size);
}

/* Takes the bytes before the first mark. Returns the marked byte, or -1 if it is still to come. */
PORTABLE_INLINE int http1_take_until(struct input *input, uint64_t word, uint64_t marks,
				     uint32_t *taken)
{
	uint32_t count = bytes_before(marks), available = input_available(input);

	*taken = count < available ? count : available;
	input->at += *taken;
	return count < available && count < 8 ? (int)(word >> 8 * count & 0xff) : -1;
}

/* HAProxy's binary header. Its signature starts with two empty lines, which have been skipped. */
PORTABLE_INLINE int http1_proxy_header(const struct http1_parser *parser)
{
	const uint8_t *bytes = input_bytes(parser->input);

	if (!http1_may_be(parser->input, WORD_OF("\0\r\nQUIT\n"), 8))
		return HTTP1_INVALID;
	if (input_available(parser->input) < 12)
		return http1_wait(parser);
	parser->stream->length = 12 + (bytes[10] << 8 | bytes[11]);
	return http1_enter(parser->stream, HTTP1_PRELUDE);
}

PORTABLE_INLINE int http1_idle(const struct http1_parser *parser, uint8_t byte)
{
	struct http1_stream *stream = parser->stream;

	if (byte >= 'A' && byte <= 'Z') {
		stream->framing = HTTP1_UNFRAMED;
		stream->length = stream->status = stream->length_at = 0;
		stream->is_held = false;
		stream->state = stream->is_response ? HTTP1_STATUS : HTTP1_METHOD;
		return HTTP1_BEGIN;
	}
	if (byte != '\r' && byte != '\n')
		return stream->is_response ? HTTP1_INVALID : http1_proxy_header(parser);
	parser->input->at++;
	return 0;
}

/* Takes the space after it too, and looks at the byte after that. */
PORTABLE_INLINE int http1_method(const struct http1_parser *parser, uint64_t word)
{
	struct http1_stream *stream = parser->stream;
	struct input *input = parser->input;
	const uint8_t *bytes = input_bytes(input);
	uint64_t rest = WORD_AT(bytes + 8);
	uint32_t first = bytes_before(bytes_below(word, ' ' + 1));
	uint32_t second = bytes_before(bytes_below(rest, ' ' + 1)) * (first >> 3);
	uint32_t length = first + second;

	if (length + 2 > input_available(input))
		return http1_wait(parser);
	bytes += bounded(length, 2 * METHOD_SIZE);
	if (length >= METHOD_SIZE || bytes[0] != ' ' || bytes[1] <= ' ')
		return http1_finish(stream, HTTP1_INVALID);
	if (STARTS_WITH(word, "GET "))
		stream->method = METHOD_GET;
	else if (STARTS_WITH(word, "PROXY "))
		return http1_skip_line_then(stream, HTTP1_IDLE);
	else
		stream->method =
			http_method_of(first_bytes(word, first), first_bytes(rest, second));
	input->at += length + 1;
	parser->text->path.length = stream->progress = 0;
	return http1_enter(stream,
			   bytes[1] == '/' || bytes[1] == '*' ? HTTP1_PATH : HTTP1_AUTHORITY);
}

/* "http://user@host", as sent to a proxy: the path starts at the third slash. */
PORTABLE_INLINE int http1_authority(const struct http1_parser *parser, uint8_t byte)
{
	struct http1_stream *stream = parser->stream;

	if (byte == '/' && ++stream->progress == 3)
		return http1_enter(stream, HTTP1_PATH);
	if (byte > ' ' && byte != '?' && byte != '#') {
		parser->input->at++;
		return 0;
	}
	parser->text->path.text[0] = '/';
	parser->text->path.length = stream->progress == 2;
	return http1_enter(stream, HTTP1_QUERY);
}

/* After the byte that ends a path or a parameter. */
PORTABLE_INLINE int http1_after_target(const struct http1_parser *parser, int byte)
{
	if (byte < 0)
		return 0;
	if (byte < ' ')
		return http1_finish(parser->stream, HTTP1_INVALID);
	parser->input->at++;
	return http1_enter(parser->stream, byte == ' ' ? HTTP1_VERSION : HTTP1_PARAMETER);
}

PORTABLE_INLINE int http1_path(const struct http1_parser *parser, uint64_t word)
{
	struct route_path *path = &parser->text->path;
	uint32_t taken;
	int next = http1_take_until(parser->input, word,
				    bytes_below(word, ' ' + 1) | bytes_equal(word, '?') |
					    bytes_equal(word, '#'),
				    &taken);

	if (path->length < ROUTE_PATH_SIZE) {
		WORD_AT(path->text + bounded(path->length, ROUTE_PATH_SIZE)) = word;
		path->length += taken;
	}
	return http1_after_target(parser, next);
}

/* A GET with this parameter is one of socket.io's long polls. Any other is passed over. */
PORTABLE_INLINE int http1_query(const struct http1_parser *parser, uint64_t word)
{
	struct http1_stream *stream = parser->stream;
	const uint8_t *bytes = input_bytes(parser->input);
	uint32_t taken;

	if (stream->state == HTTP1_PARAMETER &&
	    http1_may_be(parser->input, WORD_OF("transpor"), 8)) {
		if (input_available(parser->input) < sizeof("transport=polling") - 1)
			return http1_wait(parser);
		stream->is_held |= stream->method == METHOD_GET &&
				   WORD_AT(bytes + 8) == WORD_OF("t=pollin") && bytes[16] == 'g';
	}
	stream->state = HTTP1_QUERY;
	return http1_after_target(
		parser,
		http1_take_until(parser->input, word,
				 bytes_below(word, ' ' + 1) | bytes_equal(word, '&'), &taken));
}

/* It ends a request's first line, and starts a response's: "HTTP/1.1 200". */
PORTABLE_INLINE int http1_version(const struct http1_parser *parser)
{
	struct http1_stream *stream = parser->stream;
	struct input *input = parser->input;
	uint32_t size = stream->is_response ? sizeof("HTTP/1.1 200") - 1 : sizeof("HTTP/1.") - 1;
	uint64_t digits = first_bytes(WORD_AT(input_bytes(input) + 7), 5) ^ WORD_OF("0 000");

	if (!http1_may_be(input, WORD_OF("HTTP/1."), 7))
		return http1_finish(stream, HTTP1_INVALID);
	if (input_available(input) < size)
		return http1_wait(parser);
	if (stream->is_response) {
		if ((digits | (digits + EACH_BYTE(6))) & EACH_BYTE(0xf0) || digits & 0xff00)
			return http1_finish(stream, HTTP1_INVALID);
		stream->status =
			(digits >> 16 & 15) * 100 + (digits >> 24 & 15) * 10 + (digits >> 32);
	}
	if (stream->keeps_host)
		parser->text->path.length = 0;
	input->at += size;
	return http1_skip_line_then(stream, HTTP1_HEADER);
}

PORTABLE_INLINE int http1_start_chunks(struct http1_stream *stream)
{
	stream->length = stream->progress = 0;
	return http1_enter(stream, HTTP1_CHUNK_SIZE);
}

PORTABLE_INLINE int http1_end_head(struct http1_stream *stream)
{
	uint16_t status = stream->status;

	if (stream->is_response &&
	    (status < 200 || status == 204 || status == 304 || stream->method == METHOD_HEAD ||
	     http1_opens_tunnel(stream->method, status)))
		return http1_finish(stream, HTTP1_END);
	stream->has_body = true;
	if (stream->framing == HTTP1_SIZED && stream->length)
		return http1_enter(stream, HTTP1_BODY);
	if (stream->framing == HTTP1_CHUNKED)
		return http1_start_chunks(stream);
	if (stream->framing != HTTP1_SIZED && stream->is_response)
		return http1_enter(stream, HTTP1_UNTIL_CLOSE);
	return http1_finish(stream,
			    stream->framing == HTTP1_OTHER_ENCODING ? HTTP1_INVALID : HTTP1_END);
}

/* The start of a header or a trailer, or of the empty line after the last. */
PORTABLE_INLINE int http1_line(const struct http1_parser *parser, uint64_t word)
{
	struct http1_stream *stream = parser->stream;
	struct input *input = parser->input;
	uint32_t empty = STARTS_WITH(word, "\r\n") ? 2 : STARTS_WITH(word, "\n");
	int verdict = HEADER_TAKEN;

	if (STARTS_WITH(word, "\r") && input_available(input) < 2)
		return http1_wait(parser);
	if (empty) {
		input->at += empty;
		return stream->state == HTTP1_TRAILER ? http1_finish(stream, HTTP1_END)
						      : HTTP1_HEAD | http1_end_head(stream);
	}
	if (stream->state == HTTP1_HEADER &&
	    (input_available(input) < 4 || http1_may_matter(stream, word)))
		verdict = http1_take_header(stream, input, parser->text);
	if (verdict == HEADER_TAKEN)
		return http1_skip_line_then(stream, stream->state);
	return verdict == HEADER_CUT_SHORT ? http1_wait(parser)
					   : http1_finish(stream, HTTP1_INVALID);
}

PORTABLE_INLINE int http1_skip_line(struct http1_stream *stream, struct input *input)
{
	const uint8_t *bytes = input_bytes(input);
	uint32_t at = input->at;
	uint64_t marks = 0, next;

	for (int i = 0; i < HTTP1_WORDS_PER_TURN && !marks; i++, at += 8)
		marks = bytes_equal(WORD_AT(bytes + 8 * i), '\n');
	at += bytes_before(marks) - 8;
	if (!marks || at >= input->end) {
		input->at = at < input->end ? at : input->end;
		return 0;
	}
	input->at = ++at;
	/* Most headers are of no interest, and one look says so. */
	next = WORD_AT(input_bytes(input));
	if (stream->after_line == HTTP1_HEADER && at + 4 <= input->end && (uint8_t)next > ' ' &&
	    !http1_may_matter(stream, next))
		return 0;
	return http1_enter(stream, stream->after_line);
}

PORTABLE_INLINE int http1_chunk_size(const struct http1_parser *parser, uint8_t byte)
{
	struct http1_stream *stream = parser->stream;
	uint8_t digit = byte - '0', letter = (byte | 0x20) - 'a';

	if (digit < 10 || letter < 6) {
		parser->input->at++;
		stream->progress = true;
		stream->length = stream->length << 4 | (digit < 10 ? digit : letter + 10);
		return stream->length >> 56 ? http1_finish(stream, HTTP1_INVALID) : 0;
	}
	if (!stream->progress)
		return http1_finish(stream, HTTP1_INVALID);
	if (!stream->length)
		return http1_skip_line_then(stream, HTTP1_TRAILER);
	stream->length += sizeof("\r\n") - 1;
	return http1_skip_line_then(stream, HTTP1_CHUNK);
}

PORTABLE_INLINE int http1_body(const struct http1_parser *parser)
{
	struct http1_stream *stream = parser->stream;

	if (stream->state == HTTP1_UNTIL_CLOSE)
		return HTTP1_DRAINED;
	input_skip(parser->input, &stream->length);
	if (stream->length)
		return http1_refill(parser);
	if (stream->state == HTTP1_BODY)
		return http1_finish(stream, HTTP1_END);
	return stream->state == HTTP1_CHUNK ? http1_start_chunks(stream)
					    : http1_enter(stream, HTTP1_IDLE);
}

PORTABLE_INLINE int http1_advance(const struct http1_parser *parser)
{
	uint8_t state = parser->stream->state;
	uint64_t word;

	if (state >= HTTP1_BODY)
		return http1_body(parser);
	if (!input_available(parser->input))
		return http1_refill(parser);
	if (state == HTTP1_SKIP_LINE)
		return http1_skip_line(parser->stream, parser->input);
	word = WORD_AT(input_bytes(parser->input));
	switch (state) {
	case HTTP1_IDLE:
		return http1_idle(parser, word);
	case HTTP1_METHOD:
		return http1_method(parser, word);
	case HTTP1_AUTHORITY:
		return http1_authority(parser, word);
	case HTTP1_PATH:
		return http1_path(parser, word);
	case HTTP1_PARAMETER:
	case HTTP1_QUERY:
		return http1_query(parser, word);
	case HTTP1_VERSION:
	case HTTP1_STATUS:
		return http1_version(parser);
	case HTTP1_CHUNK_SIZE:
		return http1_chunk_size(parser, word);
	default:
		return http1_line(parser, word);
	}
}

static long http1_turn(uint32_t index, struct http1_parser *parser)
{
	uint8_t events = http1_advance(parser);

	(void)index;
	parser->stream->events |= events;
	return events >= HTTP1_END;
}

/* Returns enum http1_events. Only a stream of requests writes to text->path. */
GLOBAL_FUNCTION int http1_step(struct http1_stream *stream, struct input *input,
			       struct http1_text *text)
{
	struct http1_parser parser = { stream, input, text };

	if (!stream || !input || !text)
		return HTTP1_DRAINED;
	stream->events = 0;
	repeat(HTTP1_TURNS_PER_STEP, http1_turn, &parser);
	return stream->events |
	       (stream->events & HTTP1_INVALID || input_left(input) ? 0 : HTTP1_DRAINED);
}
