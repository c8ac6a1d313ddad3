/*
 * RESP2 and RESP3, as Redis and Valkey speak them. A command is an array of strings, of which only
 * the first is kept. Each gets one reply, in order, however deeply that nests.
 */
#pragma once

#include "net/proto/db_state.h"

#define REDIS_LONGEST (1ULL << 32)
/* "ERR unknown command" has this many bytes between its first word and "command". */
#define REDIS_UNKNOWN_LENGTH 9

enum redis_state {
	REDIS_TYPE,
	REDIS_NUMBER,
	REDIS_COMMAND,
	REDIS_OPTION,
	REDIS_LINE,
	REDIS_ERROR_CODE,
	REDIS_ERROR_TEXT,
	REDIS_ITEM_END,
};

PORTABLE_INLINE bool redis_detect(const uint8_t *bytes, uint64_t size)
{
	uint64_t word = WORD_AT(bytes);
	uint32_t end = bytes_before(bytes_equal(word, '\r'));

	return size >= sizeof("*1\r\n$1\r\nX\r\n") - 1 && bytes[0] == '*' && is_digit(bytes[1]) &&
	       end < 8 && STARTS_WITH(WORD_AT(bytes + bounded(end, 8)), "\r\n$");
}

/* A digit of a length. Returns 0 while more are to come, 1 at its end, or DB_LOST. */
PORTABLE_INLINE int redis_read_number(struct db_stream *stream)
{
	if (stream->head[0] == '\r') {
		stream->skip = 1;
		return 1;
	}
	stream->number = 10 * stream->number + stream->head[0] - '0';
	return is_digit(stream->head[0]) && stream->number < REDIS_LONGEST ? 0 : DB_LOST;
}

/* By a command's first eight letters, in lower case. */
PORTABLE_INLINE bool redis_blocks(uint64_t name)
{
	return name == WORD_OF("blpop") || name == WORD_OF("brpop") ||
	       name == WORD_OF("brpoplpu") || name == WORD_OF("blmove") ||
	       name == WORD_OF("blmpop") || name == WORD_OF("bzpopmin") ||
	       name == WORD_OF("bzpopmax") || name == WORD_OF("bzmpop") ||
	       name == WORD_OF("wait") || name == WORD_OF("waitaof");
}

PORTABLE_INLINE bool redis_subscribes(uint64_t name)
{
	return name == WORD_OF("subscrib") || name >> 8 == WORD_OF("subscri") ||
	       name == WORD_OF("unsubscr") || name >> 8 == WORD_OF("unsubsc");
}

/* In requests, `count` is the strings that are left, and `left` has the command's name. */
PORTABLE_INLINE int redis_end_string(struct db_talk *talk, uint64_t unread)
{
	struct db_stream *stream = &talk->requests;

	stream->skip += unread + 2;
	stream->flag = false;
	db_expect(stream, REDIS_TYPE, 1);
	return --stream->count ? 0 : DB_TEXT | DB_ASK;
}

PORTABLE_INLINE int redis_command(struct db_talk *talk)
{
	struct db_stream *stream = &talk->requests;
	struct db_text *text = &talk->text;
	uint64_t name =
		first_bytes(lower_case(WORD_AT(stream->head)), stream->want < 8 ? stream->want : 8);

	for (int i = 0; i < DB_HEAD_SIZE; i += 8)
		WORD_AT(text->out.text + i) = lower_case(WORD_AT(stream->head + i));
	text->length = text->operation_length = stream->want;
	text->operation = stream->left = name;
	talk->asked.is_held = redis_blocks(name);
	if (redis_subscribes(name)) {
		talk->asked.kind = DB_SUBSCRIBE;
		talk->asked.is_held = talk->is_subscriber = true;
	}
	talk->is_subscriber |= name == WORD_OF("monitor");
	return redis_end_string(talk, 0);
}

/* The two options that change how a command is answered have five letters each. */
PORTABLE_INLINE int redis_begin_string(struct db_talk *talk)
{
	struct db_stream *stream = &talk->requests;

	if (stream->flag && stream->number - 1 < DB_HEAD_SIZE)
		return db_expect(stream, REDIS_COMMAND, stream->number);
	if (stream->number == 5 &&
	    (STARTS_WITH(stream->left, "xread") || stream->left == WORD_OF("client")))
		return db_expect(stream, REDIS_OPTION, 5);
	return redis_end_string(talk, stream->number);
}

PORTABLE_INLINE int redis_option(struct db_talk *talk)
{
	uint64_t option = lower_case(WORD_AT(talk->requests.head));

	if (talk->requests.left != WORD_OF("client"))
		talk->asked.is_held |= STARTS_WITH(option, "block");
	else if (STARTS_WITH(option, "reply"))
		return DB_REFUSED;
	return redis_end_string(talk, 0);
}

GLOBAL_FUNCTION int redis_request(struct db_talk *talk)
{
	struct db_stream *stream;
	int result;

	if (!talk)
		return DB_LOST;
	stream = &talk->requests;
	switch (stream->state) {
	case REDIS_TYPE:
		stream->number = 0;
		return stream->head[0] == (stream->count ? '$' : '*')
			       ? db_expect(stream, REDIS_NUMBER, 1)
			       : DB_LOST;
	case REDIS_NUMBER:
		result = redis_read_number(stream);
		if (result != 1)
			return result;
		if (stream->count)
			return redis_begin_string(talk);
		text_clear(&talk->text);
		talk->asked = (struct db_call){ .kind = DB_CALL };
		stream->count = stream->number;
		stream->flag = true; /* the next string is the first */
		stream->left = 0;
		return db_expect(stream, REDIS_TYPE, 1);
	case REDIS_COMMAND:
		return redis_command(talk);
	default:
		return redis_option(talk);
	}
}

/* In replies, `count` is the items that are left, and `phase` the type of the outermost. */
PORTABLE_INLINE int redis_begin_item(struct db_talk *talk)
{
	struct db_stream *stream = &talk->replies;

	stream->type = stream->head[0];
	stream->number = stream->left = 0;
	if (!stream->count) {
		stream->count = 1;
		stream->phase = stream->type;
		talk->error = 0;
	}
	switch (stream->type) {
	case '-':
		return db_expect(stream, talk->error ? REDIS_LINE : REDIS_ERROR_CODE, 1);
	case '!':
		talk->error = DB_ERROR_WITHOUT_CODE;
		return db_expect(stream, REDIS_NUMBER, 1);
	case '$':
	case '=':
	case '*':
	case '~':
	case '>':
	case '%':
	case '|':
		return db_expect(stream, REDIS_NUMBER, 1);
	case '+':
	case ':':
	case '_':
	case '#':
	case ',':
	case '(':
		return db_expect(stream, REDIS_LINE, 1);
	default:
		return DB_LOST;
	}
}

PORTABLE_INLINE int redis_end_length(struct db_stream *stream)
{
	if (stream->type == '$' || stream->type == '=' || stream->type == '!')
		stream->skip += stream->number + 2;
	else if (stream->type == '%')
		stream->count += 2 * stream->number;
	else if (stream->type == '|') /* attributes, and then what they are of */
		stream->count += 2 * stream->number + 1;
	else
		stream->count += stream->number;
	return db_expect(stream, REDIS_ITEM_END, 0);
}

/*
 * A subscriber's messages are not told from the replies to its commands. So such a command may seem
 * to end early, but no later one is ever paired wrongly.
 */
PORTABLE_INLINE int redis_end_item(struct db_talk *talk)
{
	struct db_stream *stream = &talk->replies;

	db_expect(stream, REDIS_TYPE, 1);
	if (--stream->count)
		return 0;
	if (stream->phase == '>')
		return talk->awaited == DB_SUBSCRIBE ? DB_ANSWER : 0;
	return talk->awaited || !(talk->is_subscriber || stream->phase == '*') ? DB_ANSWER : 0;
}

/* The code is the first word. `left` counts the bytes of each part. */
PORTABLE_INLINE void redis_read_error(struct db_talk *talk, uint8_t byte)
{
	struct db_stream *stream = &talk->replies;

	if (stream->state == REDIS_ERROR_TEXT) {
		stream->number = stream->number >> 8 | (uint64_t)byte << 56;
		if (++stream->left < REDIS_UNKNOWN_LENGTH)
			return;
		/* A name that the server does not know may be anything, even a value. */
		talk->ends_unknown = stream->number == WORD_OF("nknown c");
		stream->state = REDIS_LINE;
	} else if (byte == ' ') {
		stream->left = 0;
		stream->state = REDIS_ERROR_TEXT;
	} else if (stream->left < 8) {
		talk->error |= (uint64_t)(byte & 0x7f) << 8 * stream->left++;
	}
}

GLOBAL_FUNCTION int redis_reply(struct db_talk *talk)
{
	struct db_stream *stream;
	int result;

	if (!talk)
		return DB_LOST;
	stream = &talk->replies;
	if (stream->state == REDIS_TYPE)
		return redis_begin_item(talk);
	if (stream->state == REDIS_ITEM_END)
		return redis_end_item(talk);
	if (stream->state == REDIS_NUMBER) {
		if (stream->head[0] == '-') /* RESP2's null */
			return db_expect(stream, REDIS_LINE, 1);
		result = redis_read_number(stream);
		return result == 1 ? redis_end_length(stream) : result;
	}
	if (stream->head[0] == '\r') {
		if (stream->type == '-' && !talk->error)
			talk->error = DB_ERROR_WITHOUT_CODE;
		stream->skip = 1;
		return db_expect(stream, REDIS_ITEM_END, 0);
	}
	if (stream->state != REDIS_LINE)
		redis_read_error(talk, stream->head[0]);
	return 0;
}
