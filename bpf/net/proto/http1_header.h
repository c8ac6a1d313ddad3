/* The few HTTP/1 headers that matter: those that frame a body, and Host and Content-Type. */
#pragma once

#include "net/proto/http1_state.h"
#include "net/proto/input.h"
#include "net/proto/words.h"

#define HTTP1_MAX_DIGITS 16

enum header_verdict {
	HEADER_TAKEN,
	HEADER_CUT_SHORT,
	HEADER_INVALID,
};

/* By its first four bytes. */
PORTABLE_INLINE bool http1_may_matter(const struct http1_stream *stream, uint64_t word)
{
	word = lower_case(word);
	return STARTS_WITH(word, "cont") || STARTS_WITH(word, "tran") ||
	       (STARTS_WITH(word, "host") && stream->keeps_host);
}

/* Up to eight of them. */
PORTABLE_INLINE const uint8_t *after_blanks(const uint8_t *text)
{
	uint64_t word = WORD_AT(text), low = word & EACH_BYTE(0x7f);
	uint64_t not_space = (low ^ EACH_BYTE(' ')) + EACH_BYTE(0x7f);
	uint64_t not_tab = (low ^ EACH_BYTE('\t')) + EACH_BYTE(0x7f);

	return text + bounded(bytes_before(((not_space & not_tab) | word) & EACH_BYTE(0x80)), 16);
}

PORTABLE_INLINE int http1_take_length(struct http1_stream *stream, const uint8_t *digits)
{
	uint64_t length = 0;
	uint32_t count = 0;

	/* An encoding overrides a length, whichever comes first. */
	if (stream->framing > HTTP1_SIZED)
		return HEADER_TAKEN;
	KEEP_ROLLED
	for (; count <= HTTP1_MAX_DIGITS && (uint8_t)(digits[count] - '0') < 10; count++)
		length = length * 10 + (digits[count] & 15);
	stream->length = length;
	stream->framing = HTTP1_SIZED;
	return count && count <= HTTP1_MAX_DIGITS ? HEADER_TAKEN : HEADER_INVALID;
}

/* Only the last coding of the list frames the body. `length` is that of the line, over 16. */
PORTABLE_INLINE int http1_take_encoding(struct http1_stream *stream, const uint8_t *line,
					uint32_t length)
{
	uint64_t last = __builtin_bswap64(WORD_AT(line + bounded(length - 8, INPUT_LOOKAHEAD)));
	uint32_t blanks = bytes_before((((last & EACH_BYTE(0x7f)) + EACH_BYTE(0x7f - ' ')) | last) &
				       EACH_BYTE(0x80));
	uint64_t word = WORD_AT(line + bounded(length - blanks - 8, INPUT_LOOKAHEAD));
	uint8_t before = word;
	bool is_chunked = STARTS_WITH(lower_case(word) >> 8, "chunked") &&
			  (before <= ' ' || before == ':' || before == ',');

	stream->framing = is_chunked ? HTTP1_CHUNKED : HTTP1_OTHER_ENCODING;
	return length < INPUT_LOOKAHEAD ? HEADER_TAKEN : HEADER_INVALID;
}

/* `type` has at least 17 bytes, or a newline among them. */
PORTABLE_INLINE bool is_event_stream(const uint8_t *type)
{
	return lower_case(WORD_AT(type)) == WORD_OF("text/eve") &&
	       lower_case(WORD_AT(type + 8)) == WORD_OF("nt-strea") && (type[16] | 0x20) == 'm';
}

/* With the blanks around it. */
PORTABLE_INLINE void http1_take_host(struct route_path *host, const uint8_t *value, uint32_t length)
{
	length = bounded(length, INPUT_LOOKAHEAD);
	copy_bytes(host->text, value, length);
	host->length = length;
}

/* Of the line that starts here, without its newline; INPUT_LOOKAHEAD for any that is longer. */
GLOBAL_FUNCTION int http1_line_length(const struct input *input)
{
	const uint8_t *line;

	if (!input)
		return 0;
	line = input_bytes(input);
	KEEP_ROLLED
	for (uint32_t at = 0; at < INPUT_LOOKAHEAD; at += 8) {
		uint64_t marks = bytes_equal(WORD_AT(line + at), '\n');

		if (marks)
			return at + bytes_before(marks);
	}
	return INPUT_LOOKAHEAD;
}

/* Looks at the header that starts here, and leaves its last byte, or more, to be skipped. */
GLOBAL_FUNCTION int http1_take_header(struct http1_stream *stream, struct input *input,
				      struct http1_text *text)
{
	uint32_t length = http1_line_length(input);
	const uint8_t *line;
	uint64_t first, second;
	uint32_t at;

	if (!stream || !input || !text)
		return HEADER_INVALID;
	if (length >= input_available(input) && input_available(input) < INPUT_LOOKAHEAD)
		return HEADER_CUT_SHORT;
	line = input_bytes(input);
	first = lower_case(WORD_AT(line));
	second = lower_case(WORD_AT(line + 8));
	at = input->at;
	input->at += length;

	/* No name matches across the newline, and no value is read past it. */
	if (first == WORD_OF("content-") && STARTS_WITH(second, "length:")) {
		stream->length_at = at;
		return http1_take_length(stream, after_blanks(line + 15));
	}
	if (first == WORD_OF("content-") && STARTS_WITH(second, "type:")) {
		stream->is_held |= stream->is_response && is_event_stream(after_blanks(line + 13));
	} else if (first == WORD_OF("transfer") && second == WORD_OF("-encodin") &&
		   STARTS_WITH(lower_case(WORD_AT(line + 16)), "g:")) {
		return http1_take_encoding(stream, line, length);
	} else if (STARTS_WITH(first, "host:") && stream->keeps_host) {
		http1_take_host(&text->path, line + 5, length - 5);
	}
	return HEADER_TAKEN;
}
