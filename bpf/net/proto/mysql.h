/*
 * MySQL's and MariaDB's protocol, from a client's first statement on. A packet is a length, a
 * sequence number and a body. What the two sides agreed on at the start is not known, so replies
 * are told apart by their own shape.
 */
#pragma once

#include "net/proto/sql.h"

#define MYSQL_HEAD 4
/* A packet of this length goes on in the next. */
#define MYSQL_FULL_PACKET 0xffffff
#define MYSQL_EOF_LENGTH 5
#define MYSQL_LATEST_STATEMENT 0xffffffff
#define MARIADB_PROGRESS 0xffff

enum mysql_command {
	COM_QUIT = 0x01,
	COM_INIT_DB = 0x02,
	COM_QUERY = 0x03,
	COM_PING = 0x0e,
	COM_STMT_PREPARE = 0x16,
	COM_STMT_EXECUTE = 0x17,
	COM_STMT_SEND_LONG_DATA = 0x18,
	COM_STMT_CLOSE = 0x19,
	COM_STMT_RESET = 0x1a,
	COM_RESET_CONNECTION = 0x1f,
	COM_STMT_BULK_EXECUTE = 0xfa,
};

/* The first byte of a reply's packet. */
enum mysql_marker {
	MYSQL_OK = 0x00,
	MYSQL_SEND_FILE = 0xfb,
	MYSQL_EOF = 0xfe,
	MYSQL_ERROR = 0xff,
};

enum mysql_status {
	MYSQL_MORE_RESULTS = 0x8,
	MYSQL_CURSOR_EXISTS = 0x40,
	MYSQL_NO_BACKSLASH_ESCAPES = 0x200,
};

enum mysql_state {
	MYSQL_PACKET,
	MYSQL_BODY,
	MYSQL_STATEMENT_ID,
	MYSQL_QUERY_START,
	MYSQL_TEXT,
};

enum mysql_phase {
	MYSQL_FIRST,
	MYSQL_COLUMNS, /* and the rows too, where no EOF packet comes between */
	MYSQL_ROWS,
};

PORTABLE_INLINE bool mysql_detect(const uint8_t *bytes, uint64_t size)
{
	uint32_t length = little_32(bytes);

	if (length > MYSQL_FULL_PACKET || length < 4 || !db_fits(MYSQL_HEAD + length, size))
		return false;
	if (bytes[4] == COM_STMT_EXECUTE) /* whose count of iterations is always 1 */
		return length >= 10 && little_32(bytes + 10) == 1;
	return (bytes[4] == COM_QUERY || bytes[4] == COM_STMT_PREPARE) &&
	       is_printable(bytes[!bytes[5] && bytes[6] == 1 ? 7 : 5]);
}

PORTABLE_INLINE int mysql_next_packet(struct db_stream *stream)
{
	return db_pass(stream, MYSQL_PACKET, MYSQL_HEAD);
}

/* False for one that only goes on with the one before. stream->count is its length. */
PORTABLE_INLINE bool mysql_open_packet(struct db_stream *stream)
{
	bool is_continued = stream->count == MYSQL_FULL_PACKET;

	stream->left = stream->count = little_32(stream->head) & MYSQL_FULL_PACKET;
	return !is_continued && stream->left;
}

PORTABLE_INLINE int mysql_command(struct db_talk *talk)
{
	struct db_stream *stream = &talk->requests;

	stream->type = stream->head[0];
	switch (stream->type) {
	case COM_QUERY:
		return db_take(stream, MYSQL_QUERY_START, 2);
	case COM_STMT_PREPARE:
		return sql_begin(talk, MYSQL_TEXT);
	case COM_STMT_EXECUTE:
	case COM_STMT_BULK_EXECUTE:
		return db_take(stream, MYSQL_STATEMENT_ID, 4);
	case COM_QUIT:
	case COM_STMT_SEND_LONG_DATA:
	case COM_STMT_CLOSE:
		return mysql_next_packet(stream);
	case COM_INIT_DB:
	case COM_PING:
	case COM_STMT_RESET:
	case COM_RESET_CONNECTION:
		talk->asked.statement = STATEMENT_UNKNOWN;
		return mysql_next_packet(stream) | db_ask(talk, DB_UPKEEP);
	default:
		return DB_LOST;
	}
}

/*
 * MySQL 8 can put attributes before a query: their count, a 1, and their values. No text has a 1 as
 * its second byte. Where those two bytes are text after all, the lexer is given them.
 */
PORTABLE_INLINE int mysql_begin_query(struct db_talk *talk)
{
	const uint8_t *start = talk->requests.head;

	sql_begin(talk, MYSQL_TEXT);
	if (start[1] != 1) {
		talk->lexer.held_back = first_bytes(WORD_AT(start), 2);
		talk->lexer.held_back_count = 2;
	} else if (start[0]) {
		sql_give_up(&talk->lexer, &talk->text);
	}
	return 0;
}

GLOBAL_FUNCTION int mysql_request(struct db_talk *talk)
{
	struct db_stream *stream;

	if (!talk)
		return DB_LOST;
	stream = &talk->requests;
	switch (stream->state) {
	case MYSQL_PACKET:
		if (mysql_open_packet(stream) && !talk->is_sending_file)
			return stream->head[3] ? DB_LOST : db_take(stream, MYSQL_BODY, 1);
		talk->is_sending_file &= stream->left != 0;
		return mysql_next_packet(stream);
	case MYSQL_BODY:
		return mysql_command(talk);
	case MYSQL_STATEMENT_ID:
		talk->name = little_32(stream->head) == MYSQL_LATEST_STATEMENT
				     ? 0
				     : little_32(stream->head);
		return mysql_next_packet(stream) | DB_RECALL | db_ask(talk, DB_CALL);
	case MYSQL_QUERY_START:
		return mysql_begin_query(talk);
	default:
		talk->name = 0;
		return mysql_next_packet(stream) | DB_TEXT |
		       (stream->type == COM_QUERY ? db_ask(talk, DB_CALL)
						  : DB_PREPARE | db_ask(talk, DB_PREPARATION));
	}
}

/* Of the integer that starts with `byte`. */
PORTABLE_INLINE uint32_t mysql_integer_size(uint8_t byte)
{
	return byte < 0xfc ? 1 : byte == 0xfe ? 9 : byte - 0xf9;
}

/* For an OK packet, whose status follows two counts; or for an EOF packet. */
PORTABLE_INLINE int mysql_end_result(struct db_talk *talk)
{
	const struct db_stream *stream = &talk->replies;
	uint32_t at = 3;
	uint16_t status;

	if (stream->count != MYSQL_EOF_LENGTH) {
		at = 1 + mysql_integer_size(stream->head[1]);
		at += mysql_integer_size(stream->head[bounded(at, 32)]);
	}
	if (at + sizeof(status) > stream->count)
		return DB_LOST;
	status = little_32(stream->head + bounded(at, 32));
	talk->has_escapes = !(status & MYSQL_NO_BACKSLASH_ESCAPES);
	talk->replies.phase = MYSQL_FIRST;
	return status & MYSQL_MORE_RESULTS ? 0 : DB_ANSWER;
}

PORTABLE_INLINE int mysql_first_packet(struct db_talk *talk)
{
	struct db_stream *stream = &talk->replies;
	uint8_t marker = stream->head[0];

	if (marker == MYSQL_OK && stream->count < 7)
		return DB_LOST;
	if (marker == MYSQL_OK && talk->awaited == DB_PREPARATION) {
		talk->name = little_32(stream->head + 1);
		return DB_PREPARED | DB_ANSWER;
	}
	if (marker == MYSQL_OK)
		return mysql_end_result(talk);
	/* What describes a statement that has been prepared. */
	if (marker == MYSQL_EOF ||
	    (stream->count > 4 && little_32(stream->head) == WORD_OF("\3def")))
		return 0;
	if (marker == MYSQL_SEND_FILE) {
		talk->is_sending_file = true;
		return 0;
	}
	stream->phase = MYSQL_COLUMNS;
	return stream->count <= 4 ? 0 : DB_LOST; /* their count */
}

PORTABLE_INLINE int mysql_reply_packet(struct db_talk *talk)
{
	struct db_stream *stream = &talk->replies;
	uint16_t code = little_32(stream->head + 1);

	talk->error = 0;
	if (stream->head[0] == MYSQL_ERROR) {
		if (stream->count <= 3 || !code)
			return DB_LOST;
		if (code == MARIADB_PROGRESS)
			return 0;
		talk->error = code;
		stream->phase = MYSQL_FIRST;
		return DB_ANSWER;
	}
	if (stream->phase == MYSQL_FIRST)
		return mysql_first_packet(talk);
	if (stream->head[0] != MYSQL_EOF || stream->count == MYSQL_FULL_PACKET)
		return 0;
	if (stream->phase == MYSQL_ROWS || stream->count != MYSQL_EOF_LENGTH ||
	    little_32(stream->head + 3) & MYSQL_CURSOR_EXISTS)
		return mysql_end_result(talk);
	stream->phase = MYSQL_ROWS;
	return 0;
}

GLOBAL_FUNCTION int mysql_reply(struct db_talk *talk)
{
	struct db_stream *stream;

	if (!talk)
		return DB_LOST;
	stream = &talk->replies;
	if (stream->state == MYSQL_BODY)
		return mysql_reply_packet(talk) | mysql_next_packet(stream);
	if (!mysql_open_packet(stream))
		return mysql_next_packet(stream);
	return db_take(stream, MYSQL_BODY,
		       stream->left < DB_HEAD_SIZE ? stream->left : DB_HEAD_SIZE);
}
