/*
 * PostgreSQL's protocol 3, from a client's first statement on. A message is a type, a length and a
 * body. A call is a Query, or an Execute with the Sync that follows it.
 */
#pragma once

#include "net/proto/sql.h"

#define POSTGRES_HEAD 5
#define POSTGRES_LONGEST (1U << 30)
#define SQLSTATE_LENGTH 5

enum postgres_state {
	POSTGRES_MESSAGE,
	POSTGRES_PORTAL,
	POSTGRES_NAME,
	POSTGRES_TEXT,
	POSTGRES_FIELD,
	POSTGRES_FIELD_TEXT,
	POSTGRES_CODE,
	POSTGRES_READY,
};

PORTABLE_INLINE bool postgres_detect(const uint8_t *bytes, uint64_t size)
{
	uint32_t length = big_32(bytes + 1);

	return (bytes[0] == 'Q' || bytes[0] == 'P' || bytes[0] == 'B') && !bytes[1] && length > 5 &&
	       db_fits(1ULL + length, size) &&
	       (is_printable(bytes[5]) || (!bytes[5] && bytes[0] != 'Q'));
}

/* False where the head is no message's. */
PORTABLE_INLINE bool postgres_open_message(struct db_stream *stream)
{
	stream->type = stream->head[0];
	stream->left = big_32(stream->head + 1) - 4;
	stream->number = 0;
	return stream->left < POSTGRES_LONGEST &&
	       (is_letter(stream->type) || is_digit(stream->type));
}

PORTABLE_INLINE int postgres_next_message(struct db_stream *stream)
{
	return db_pass(stream, POSTGRES_MESSAGE, POSTGRES_HEAD);
}

/* An Execute is held back in requests.flag, until it is known whether a Sync comes next. */
PORTABLE_INLINE int postgres_release_execute(struct db_talk *talk, enum db_kind kind)
{
	if (!talk->requests.flag)
		return 0;
	talk->requests.flag = false;
	talk->unexecuted = 0;
	return db_ask(talk, kind);
}

PORTABLE_INLINE int postgres_sync(struct db_talk *talk)
{
	if (talk->requests.flag)
		return postgres_release_execute(talk, DB_CALL);
	talk->asked.statement = talk->unexecuted;
	talk->unexecuted = 0;
	return db_ask(talk, DB_UPKEEP);
}

PORTABLE_INLINE int postgres_request_head(struct db_talk *talk)
{
	struct db_stream *stream = &talk->requests;
	bool ends_copy = stream->type == 'c' || stream->type == 'f';
	int events;

	if (!postgres_open_message(stream))
		return DB_LOST;
	/* The server ignored the Sync that came before the copy's data. This one stands for it. */
	if (stream->type == 'S')
		return postgres_next_message(stream) | (ends_copy ? 0 : postgres_sync(talk));
	events = postgres_release_execute(talk, DB_EXECUTE);
	stream->flag = stream->type == 'E';
	if (stream->type == 'Q')
		return events | sql_begin(talk, POSTGRES_TEXT);
	if (stream->type == 'P')
		return events | db_take(stream, POSTGRES_NAME, 1);
	if (stream->type == 'B')
		return events | db_take(stream, POSTGRES_PORTAL, 1);
	/* A FunctionCall is answered as a Query is. */
	if (stream->type == 'F')
		return DB_LOST;
	return events | postgres_next_message(stream);
}

GLOBAL_FUNCTION int postgres_request(struct db_talk *talk)
{
	struct db_stream *stream;

	if (!talk)
		return DB_LOST;
	stream = &talk->requests;
	switch (stream->state) {
	case POSTGRES_MESSAGE:
		return postgres_request_head(talk);
	case POSTGRES_PORTAL:
		return db_take(stream, stream->head[0] ? POSTGRES_PORTAL : POSTGRES_NAME, 1);
	case POSTGRES_NAME:
		if (stream->head[0]) {
			stream->number = db_mix(stream->number, stream->head[0]);
			return db_take(stream, POSTGRES_NAME, 1);
		}
		if (stream->type == 'P')
			return sql_begin(talk, POSTGRES_TEXT);
		talk->name = stream->number;
		return postgres_next_message(stream) | DB_RECALL;
	default:
		talk->name = stream->number;
		return postgres_next_message(stream) | DB_TEXT |
		       (stream->type == 'P' ? DB_PREPARE : db_ask(talk, DB_CALL));
	}
}

PORTABLE_INLINE int postgres_end_execute(struct db_talk *talk)
{
	return postgres_next_message(&talk->replies) |
	       (talk->awaited == DB_EXECUTE ? DB_ANSWER : 0);
}

/* After an error the server skips all up to the Sync, so those calls have failed with it. */
PORTABLE_INLINE int postgres_ready(struct db_talk *talk)
{
	if (talk->awaited == DB_EXECUTE)
		return DB_ANSWER;
	talk->replies.flag = true;
	return postgres_next_message(&talk->replies) | DB_ANSWER;
}

PORTABLE_INLINE int postgres_reply_head(struct db_talk *talk)
{
	struct db_stream *stream = &talk->replies;

	if (!postgres_open_message(stream))
		return DB_LOST;
	/* The flag says that the message before was ReadyForQuery. */
	if (stream->flag)
		talk->error = stream->flag = 0;
	switch (stream->type) {
	case 'Z':
		return stream->left == 1 ? db_pass(stream, POSTGRES_READY, 0) : DB_LOST;
	case 'E':
		talk->error = DB_ERROR_WITHOUT_CODE;
		return db_take(stream, POSTGRES_FIELD, 1);
	case 'C': /* complete */
	case 'I': /* empty */
	case 's': /* suspended */
		return postgres_end_execute(talk);
	default:
		return postgres_next_message(stream);
	}
}

/* An error's fields are its severity, its code and then its message, which is never reached. */
GLOBAL_FUNCTION int postgres_reply(struct db_talk *talk)
{
	struct db_stream *stream;

	if (!talk)
		return DB_LOST;
	stream = &talk->replies;
	switch (stream->state) {
	case POSTGRES_MESSAGE:
		return postgres_reply_head(talk);
	case POSTGRES_FIELD:
		if (stream->head[0] == 'C')
			return db_take(stream, POSTGRES_CODE, SQLSTATE_LENGTH);
		return stream->head[0] ? db_take(stream, POSTGRES_FIELD_TEXT, 1)
				       : postgres_end_execute(talk);
	case POSTGRES_FIELD_TEXT:
		return db_take(stream, stream->head[0] ? POSTGRES_FIELD_TEXT : POSTGRES_FIELD, 1);
	case POSTGRES_CODE:
		talk->error = first_bytes(WORD_AT(stream->head), SQLSTATE_LENGTH);
		return postgres_end_execute(talk);
	default:
		return postgres_ready(talk);
	}
}
