/*
 * Finds where HTTP/1 messages start and end (RFC 9112), in one direction of a connection.
 *
 * The bytes stay in the target's memory. Heads are copied through a small window and examined eight
 * at a time; bodies are stepped over unread. Every state can stop at any byte and go on in a later
 * call. All that is kept of a message is its method, its path up to the query, and its status.
 *
 * The includer defines http1_fetch(), and calls http1_step() until it returns HTTP1_DRAINED.
 */
#pragma once

#include "http_method.h"
#include "route.h"

#define HTTP1_WINDOW 512
#define HTTP1_WORDS_PER_STEP 6
#define HTTP1_MAX_LENGTH (1ULL << 56)

/* Copies from the target. Returns 0 or a negative errno. */
static long http1_fetch(void *out, uint32_t size, uint64_t address);

/* The bytes of one call: a buffer, then those of any struct iovecs. */
struct http1_input {
	uint64_t address, buffer_left;	/* what follows the window */
	uint64_t vectors, vectors_left; /* their address, and how many of their bytes count */
	uint32_t at, end;		/* in the window */
	uint8_t window[HTTP1_WINDOW + 8 * HTTP1_WORDS_PER_STEP];
};

enum http1_state {
	HTTP1_IDLE,
	HTTP1_METHOD,
	HTTP1_TARGET,
	HTTP1_AUTHORITY,
	HTTP1_PATH,
	HTTP1_QUERY,
	HTTP1_VERSION,
	HTTP1_STATUS,
	HTTP1_LINE,
	HTTP1_SKIP_LINE,
	HTTP1_LENGTH_NAME,
	HTTP1_LENGTH,
	HTTP1_ENCODING_NAME,
	HTTP1_ENCODING,
	HTTP1_CHUNK_SIZE,
	HTTP1_TRAILER,
	/* These do not look at the bytes. */
	HTTP1_BODY_START,
	HTTP1_BODY,
	HTTP1_CHUNK,
	HTTP1_UNTIL_CLOSE,
};

enum http1_framing {
	HTTP1_UNFRAMED,
	HTTP1_SIZED,
	HTTP1_CHUNKED,
	HTTP1_OTHER_ENCODING,
};

enum http1_event {
	HTTP1_NOTHING,
	HTTP1_DRAINED,
	HTTP1_BEGIN,
	HTTP1_HEAD, /* it is complete: the moment for http1_omit_body() */
	HTTP1_END,
	HTTP1_INVALID, /* the stream is idle again */
};

struct http1_stream {
	uint64_t length; /* of the body or the chunk: what is left of it */
	uint64_t recent; /* bytes of the status, or the last letters of Transfer-Encoding */
	uint16_t status;
	uint8_t state, after_line; /* enum http1_state */
	uint8_t progress;	   /* within the state */
	uint8_t framing, method;
	bool is_response;
};

PORTABLE_INLINE void http1_input_buffer(struct http1_input *input, uint64_t address, uint64_t size)
{
	input->address = address;
	input->buffer_left = size;
	input->vectors_left = input->at = input->end = 0;
}

/* The first `size` bytes of the struct iovecs at `address`. */
PORTABLE_INLINE void http1_input_vectors(struct http1_input *input, uint64_t address, uint64_t size)
{
	input->vectors = address;
	input->vectors_left = size;
	input->buffer_left = input->at = input->end = 0;
}

/* For a response that has none whatever its head says, such as one to HEAD. */
PORTABLE_INLINE void http1_omit_body(struct http1_stream *stream)
{
	stream->framing = HTTP1_SIZED;
	stream->length = 0;
}

/* These mark bytes by their top bit. Only the lowest mark is sure to be right. */
PORTABLE_INLINE uint64_t bytes_below(uint64_t word, uint8_t limit)
{
	return (word - EACH_BYTE(limit)) & ~word & EACH_BYTE(0x80);
}

PORTABLE_INLINE uint64_t bytes_equal(uint64_t word, uint8_t byte)
{
	return bytes_below(word ^ EACH_BYTE(byte), 1);
}

/* How many bytes come before the first mark: 8 where there is none. */
PORTABLE_INLINE uint32_t bytes_before(uint64_t marks)
{
	return ((((marks - 1) & ~marks) >> 7 & EACH_BYTE(1)) * EACH_BYTE(1)) >> 56;
}

/* Keeps `count` bytes, from 1 to 8. */
PORTABLE_INLINE uint64_t first_bytes(uint64_t word, uint32_t count)
{
	return word & ~0ULL >> (64 - 8 * count);
}

/* What one step works on. */
struct http1_cursor {
	struct http1_stream *stream;
	struct http1_input *input;
	struct route_path *path;
	uint64_t word;
	uint32_t size; /* how many of its bytes are input: 1 to 8 */
};

PORTABLE_INLINE int http1_enter(struct http1_stream *stream, enum http1_state state)
{
	stream->state = state;
	stream->progress = 0;
	return HTTP1_NOTHING;
}

PORTABLE_INLINE int http1_finish(struct http1_stream *stream, enum http1_event event)
{
	stream->state = HTTP1_IDLE;
	return event;
}

PORTABLE_INLINE int http1_skip_line_then(struct http1_stream *stream, enum http1_state state)
{
	stream->after_line = state;
	return http1_enter(stream, HTTP1_SKIP_LINE);
}

/* Takes the bytes before the first mark. Returns the marked byte, or -1 if it is still to come. */
PORTABLE_INLINE int http1_take_until(struct http1_cursor *cursor, uint64_t marks, uint32_t *taken)
{
	uint32_t count = bytes_before(marks);

	*taken = count < cursor->size ? count : cursor->size;
	cursor->input->at += *taken;
	return count < cursor->size ? (int)(cursor->word >> 8 * count & 0xff) : -1;
}

enum http1_match {
	MATCH_FAILED,
	MATCH_SO_FAR,
	MATCH_WHOLE
};

#define HTTP1_LITERAL_SIZE 32

struct http1_literal {
	char text[HTTP1_LITERAL_SIZE + 8];
	uint32_t length;
};

#define HTTP1_LITERAL(text)                                                                        \
	{                                                                                          \
		text, sizeof(text) - 1                                                             \
	}

/* Takes the input only if it goes on with `literal`. `fold` is ORed into it first. */
PORTABLE_INLINE enum http1_match http1_match(struct http1_cursor *cursor,
					     const struct http1_literal *literal, uint64_t fold)
{
	uint32_t matched = bounded(cursor->stream->progress, HTTP1_LITERAL_SIZE);
	uint32_t wanted = literal->length - matched;
	uint32_t count = wanted < cursor->size ? wanted : cursor->size;

	if (first_bytes((cursor->word | fold) ^ WORD_AT(literal->text + matched), count))
		return MATCH_FAILED;
	cursor->input->at += count;
	cursor->stream->progress += count;
	return count == wanted ? MATCH_WHOLE : MATCH_SO_FAR;
}

PORTABLE_INLINE int http1_idle(struct http1_cursor *cursor)
{
	struct http1_stream *stream = cursor->stream;
	uint8_t byte = cursor->word;

	if (byte == '\r' || byte == '\n') {
		cursor->input->at++;
		return HTTP1_NOTHING;
	}
	if (byte < 'A' || byte > 'Z')
		return HTTP1_INVALID;
	stream->framing = HTTP1_UNFRAMED;
	stream->length = stream->recent = stream->status = 0;
	http1_enter(stream, stream->is_response ? HTTP1_VERSION : HTTP1_METHOD);
	return HTTP1_BEGIN;
}

/* The name is gathered where the path will go. */
PORTABLE_INLINE int http1_method(struct http1_cursor *cursor)
{
	struct http1_stream *stream = cursor->stream;
	char *name = cursor->path->text;
	uint32_t taken;
	int next = http1_take_until(cursor, bytes_below(cursor->word, ' ' + 1), &taken);

	WORD_AT(name + bounded(stream->progress, METHOD_SIZE)) = cursor->word;
	stream->progress += taken;
	if (stream->progress >= METHOD_SIZE || (next >= 0 && next != ' '))
		return http1_finish(stream, HTTP1_INVALID);
	if (next < 0)
		return HTTP1_NOTHING;
	name += bounded(stream->progress, METHOD_SIZE);
	WORD_AT(name) = WORD_AT(name + 8) = 0;
	stream->method =
		http_method_of(WORD_AT(cursor->path->text), WORD_AT(cursor->path->text + 8));
	cursor->path->length = 0;
	cursor->input->at++;
	return http1_enter(stream, HTTP1_TARGET);
}

PORTABLE_INLINE int http1_target(struct http1_cursor *cursor)
{
	uint8_t byte = cursor->word;

	if (byte <= ' ')
		return http1_finish(cursor->stream, HTTP1_INVALID);
	return http1_enter(cursor->stream,
			   byte == '/' || byte == '*' ? HTTP1_PATH : HTTP1_AUTHORITY);
}

/* "http://user@host", as sent to a proxy: the path starts at the third slash. */
PORTABLE_INLINE int http1_authority(struct http1_cursor *cursor)
{
	struct http1_stream *stream = cursor->stream;
	uint8_t byte = cursor->word;

	if (byte == '/' && ++stream->progress == 3)
		return http1_enter(stream, HTTP1_PATH);
	if (byte > ' ' && byte != '?' && byte != '#') {
		cursor->input->at++;
		return HTTP1_NOTHING;
	}
	cursor->path->text[0] = '/';
	cursor->path->length = stream->progress == 2;
	return http1_enter(stream, HTTP1_QUERY);
}

PORTABLE_INLINE int http1_path(struct http1_cursor *cursor)
{
	struct route_path *path = cursor->path;
	uint64_t word = cursor->word;
	uint32_t taken;
	int next = http1_take_until(cursor,
				    bytes_below(word, ' ' + 1) | bytes_equal(word, '?') |
					    bytes_equal(word, '#'),
				    &taken);

	if (path->length < ROUTE_PATH_SIZE) {
		WORD_AT(path->text + bounded(path->length, ROUTE_PATH_SIZE)) = word;
		path->length += taken;
	}
	return next < 0 ? HTTP1_NOTHING : http1_enter(cursor->stream, HTTP1_QUERY);
}

PORTABLE_INLINE int http1_query(struct http1_cursor *cursor)
{
	uint32_t taken;
	int next = http1_take_until(cursor, bytes_below(cursor->word, ' ' + 1), &taken);

	if (next < 0)
		return HTTP1_NOTHING;
	if (next != ' ')
		return http1_finish(cursor->stream, HTTP1_INVALID);
	cursor->input->at++;
	return http1_enter(cursor->stream, HTTP1_VERSION);
}

PORTABLE_INLINE int http1_version(struct http1_cursor *cursor)
{
	static const struct http1_literal version = HTTP1_LITERAL("HTTP/1.");
	struct http1_stream *stream = cursor->stream;
	enum http1_match match = http1_match(cursor, &version, 0);

	if (match == MATCH_FAILED)
		return http1_finish(stream, HTTP1_INVALID);
	if (match == MATCH_SO_FAR)
		return HTTP1_NOTHING;
	return stream->is_response ? http1_enter(stream, HTTP1_STATUS)
				   : http1_skip_line_then(stream, HTTP1_LINE);
}

/* "1 200": the minor version, a space, and three digits. They are gathered in stream->recent. */
PORTABLE_INLINE int http1_status(struct http1_cursor *cursor)
{
	const uint64_t size = sizeof("1 200") - 1, zeros = 0x3030302030; /* "0 000" */
	struct http1_stream *stream = cursor->stream;
	uint64_t count = size - stream->progress, digits;

	count = count < cursor->size ? count : cursor->size;
	stream->recent |= first_bytes(cursor->word, count) << 8 * stream->progress;
	stream->progress += count;
	cursor->input->at += count;
	if (stream->progress < size)
		return HTTP1_NOTHING;
	digits = stream->recent ^ zeros;
	if ((digits | (digits + EACH_BYTE(6))) & EACH_BYTE(0xf0) || digits & 0xff00)
		return http1_finish(stream, HTTP1_INVALID);
	stream->status = (digits >> 16 & 15) * 100 + (digits >> 24 & 15) * 10 + (digits >> 32);
	return http1_skip_line_then(stream, HTTP1_LINE);
}

/* Whether a header that starts with these four bytes can be one that frames the body. */
PORTABLE_INLINE bool http1_may_matter(uint32_t start)
{
	const uint32_t cont = 0x746e6f63, tran = 0x6e617274;

	start |= (uint32_t)EACH_BYTE(0x20);
	return start == cont || start == tran;
}

/* The start of a header, or of the empty line after the last. */
PORTABLE_INLINE int http1_line(struct http1_cursor *cursor)
{
	struct http1_stream *stream = cursor->stream;
	uint8_t byte = cursor->word;

	if (byte == '\r') {
		cursor->input->at++;
		byte = cursor->word >> 8;
		if (cursor->size == 1 || byte != '\n')
			return HTTP1_NOTHING;
	}
	if (byte == '\n') {
		cursor->input->at++;
		if (stream->state == HTTP1_TRAILER)
			return http1_finish(stream, HTTP1_END);
		http1_enter(stream, HTTP1_BODY_START);
		return HTTP1_HEAD;
	}
	if (stream->state == HTTP1_LINE && (byte | 0x20) == 'c')
		return http1_enter(stream, HTTP1_LENGTH_NAME);
	if (stream->state == HTTP1_LINE && (byte | 0x20) == 't')
		return http1_enter(stream, HTTP1_ENCODING_NAME);
	return http1_skip_line_then(stream, stream->state);
}

PORTABLE_INLINE int http1_skip_line(struct http1_cursor *cursor)
{
	struct http1_input *input = cursor->input;
	const uint8_t *bytes = input->window + bounded(input->at, HTTP1_WINDOW);
	uint32_t at = input->at, next;
	uint64_t marks = 0;

	for (int i = 0; i < HTTP1_WORDS_PER_STEP && !marks; i++, at += 8)
		marks = bytes_equal(WORD_AT(bytes + 8 * i), '\n');
	at += bytes_before(marks) - 8;
	if (!marks || at >= input->end) {
		input->at = at < input->end ? at : input->end;
		return HTTP1_NOTHING;
	}
	input->at = ++at;
	/* Most headers are of no interest, and one look says so. */
	next = WORD_AT(input->window + bounded(at, HTTP1_WINDOW));
	if (cursor->stream->after_line == HTTP1_LINE && at + sizeof(next) <= input->end &&
	    (uint8_t)next > ' ' && !http1_may_matter(next))
		return HTTP1_NOTHING;
	return http1_enter(cursor->stream, cursor->stream->after_line);
}

PORTABLE_INLINE int http1_header_name(struct http1_cursor *cursor)
{
	static const struct http1_literal length = HTTP1_LITERAL("content-length:");
	static const struct http1_literal encoding = HTTP1_LITERAL("transfer-encoding:");
	struct http1_stream *stream = cursor->stream;
	bool is_length = stream->state == HTTP1_LENGTH_NAME;
	enum http1_match match =
		http1_match(cursor, is_length ? &length : &encoding, EACH_BYTE(0x20));

	if (match == MATCH_SO_FAR)
		return HTTP1_NOTHING;
	/* An encoding overrides a length, whichever comes first. */
	if (match == MATCH_FAILED || (is_length && stream->framing > HTTP1_SIZED))
		return http1_skip_line_then(stream, HTTP1_LINE);
	stream->length = stream->recent = 0;
	return http1_enter(stream, is_length ? HTTP1_LENGTH : HTTP1_ENCODING);
}

PORTABLE_INLINE int http1_add_digit(struct http1_cursor *cursor, uint32_t base, uint32_t digit)
{
	struct http1_stream *stream = cursor->stream;

	cursor->input->at++;
	stream->progress = 1;
	stream->length = stream->length * base + digit;
	return stream->length < HTTP1_MAX_LENGTH ? HTTP1_NOTHING
						 : http1_finish(stream, HTTP1_INVALID);
}

PORTABLE_INLINE int http1_length(struct http1_cursor *cursor)
{
	struct http1_stream *stream = cursor->stream;
	uint8_t byte = cursor->word;

	if (byte >= '0' && byte <= '9')
		return http1_add_digit(cursor, 10, byte - '0');
	if (stream->progress) {
		stream->framing = HTTP1_SIZED;
		return http1_skip_line_then(stream, HTTP1_LINE);
	}
	cursor->input->at++;
	return byte == ' ' || byte == '\t' ? HTTP1_NOTHING : http1_finish(stream, HTTP1_INVALID);
}

/* Only the last coding of the list frames the body. */
PORTABLE_INLINE int http1_encoding(struct http1_cursor *cursor)
{
	const uint64_t chunked = 0x6368756e6b6564; /* the letters, the last in the lowest bits */
	struct http1_stream *stream = cursor->stream;
	uint8_t byte = cursor->word;

	cursor->input->at++;
	if (byte == ',')
		stream->recent = 0;
	else if (byte > ' ')
		stream->recent = stream->recent << 8 | byte | 0x20;
	if (byte != '\n')
		return HTTP1_NOTHING;
	stream->framing = stream->recent == chunked ? HTTP1_CHUNKED : HTTP1_OTHER_ENCODING;
	return http1_enter(stream, HTTP1_LINE);
}

PORTABLE_INLINE int http1_chunk_size(struct http1_cursor *cursor)
{
	struct http1_stream *stream = cursor->stream;
	uint8_t byte = cursor->word, letter = byte | 0x20;

	if (byte >= '0' && byte <= '9')
		return http1_add_digit(cursor, 16, byte - '0');
	if (letter >= 'a' && letter <= 'f')
		return http1_add_digit(cursor, 16, letter - 'a' + 10);
	if (!stream->progress)
		return http1_finish(stream, HTTP1_INVALID);
	if (!stream->length)
		return http1_skip_line_then(stream, HTTP1_TRAILER);
	stream->length += sizeof("\r\n") - 1;
	return http1_skip_line_then(stream, HTTP1_CHUNK);
}

PORTABLE_INLINE int http1_body_start(struct http1_stream *stream)
{
	uint16_t status = stream->status;

	if (stream->is_response && (status < 200 || status == 204 || status == 304))
		return http1_finish(stream, HTTP1_END);
	if (stream->framing == HTTP1_CHUNKED)
		return http1_enter(stream, HTTP1_CHUNK_SIZE);
	if (stream->framing == HTTP1_SIZED && stream->length)
		return http1_enter(stream, HTTP1_BODY);
	if (stream->framing != HTTP1_SIZED && stream->is_response)
		return http1_enter(stream, HTTP1_UNTIL_CLOSE);
	return http1_finish(stream,
			    stream->framing == HTTP1_OTHER_ENCODING ? HTTP1_INVALID : HTTP1_END);
}

PORTABLE_INLINE uint64_t http1_take_from(uint64_t *left, uint64_t wanted)
{
	uint64_t count = wanted < *left ? wanted : *left;

	*left -= count;
	return count;
}

PORTABLE_INLINE int http1_body(struct http1_stream *stream, struct http1_input *input)
{
	uint64_t beyond;

	if (stream->state == HTTP1_UNTIL_CLOSE)
		return HTTP1_DRAINED;
	input->at += http1_take_from(&stream->length, input->end - input->at);
	beyond = http1_take_from(&stream->length, input->buffer_left);
	input->address += beyond;
	input->buffer_left -= beyond;
	if (stream->length)
		return HTTP1_NOTHING;
	return stream->state == HTTP1_BODY ? http1_finish(stream, HTTP1_END)
					   : http1_enter(stream, HTTP1_CHUNK_SIZE);
}

PORTABLE_INLINE int http1_next_buffer(struct http1_stream *stream, struct http1_input *input)
{
	struct {
		uint64_t address, size;
	} vector;

	if (!input->vectors_left)
		return HTTP1_DRAINED;
	if (http1_fetch(&vector, sizeof(vector), input->vectors))
		return http1_finish(stream, HTTP1_INVALID);
	input->vectors += sizeof(vector);
	input->address = vector.address;
	input->buffer_left = http1_take_from(&input->vectors_left, vector.size);
	return HTTP1_NOTHING;
}

PORTABLE_INLINE int http1_fill_window(struct http1_stream *stream, struct http1_input *input)
{
	uint64_t size =
		bounded(http1_take_from(&input->buffer_left, HTTP1_WINDOW) - 1, HTTP1_WINDOW) + 1;

	if (http1_fetch(input->window, size, input->address))
		return http1_finish(stream, HTTP1_INVALID);
	input->address += size;
	input->at = 0;
	input->end = size;
	return HTTP1_NOTHING;
}

/* Does a little, and returns an enum http1_event. Only a stream of requests writes to `path`. */
GLOBAL_FUNCTION int http1_step(struct http1_stream *stream, struct http1_input *input,
			       struct route_path *path)
{
	struct http1_cursor cursor = { stream, input, path };

	if (!stream || !input || !path)
		return HTTP1_DRAINED;
	if (stream->state == HTTP1_BODY_START)
		return http1_body_start(stream);
	if (input->at == input->end && !input->buffer_left)
		return http1_next_buffer(stream, input);
	if (stream->state > HTTP1_BODY_START)
		return http1_body(stream, input);
	if (input->at == input->end)
		return http1_fill_window(stream, input);

	cursor.word = WORD_AT(input->window + bounded(input->at, HTTP1_WINDOW));
	cursor.size = input->end - input->at < 8 ? input->end - input->at : 8;
	switch (stream->state) {
	case HTTP1_IDLE:
		return http1_idle(&cursor);
	case HTTP1_METHOD:
		return http1_method(&cursor);
	case HTTP1_TARGET:
		return http1_target(&cursor);
	case HTTP1_AUTHORITY:
		return http1_authority(&cursor);
	case HTTP1_PATH:
		return http1_path(&cursor);
	case HTTP1_QUERY:
		return http1_query(&cursor);
	case HTTP1_VERSION:
		return http1_version(&cursor);
	case HTTP1_STATUS:
		return http1_status(&cursor);
	case HTTP1_LINE:
	case HTTP1_TRAILER:
		return http1_line(&cursor);
	case HTTP1_SKIP_LINE:
		return http1_skip_line(&cursor);
	case HTTP1_LENGTH_NAME:
	case HTTP1_ENCODING_NAME:
		return http1_header_name(&cursor);
	case HTTP1_LENGTH:
		return http1_length(&cursor);
	case HTTP1_ENCODING:
		return http1_encoding(&cursor);
	default:
		return http1_chunk_size(&cursor);
	}
}
