/*
 * What the four database protocols share: the state of one connection, and how a parser is driven.
 *
 * A parser never touches the input. It says how many bytes to step over and how many it wants next,
 * and is called when those are in stream->head, however they were split among writes or reads. It
 * returns events, on which db_calls.h acts.
 */
#pragma once

#include "db.h"

#include "net/proto/input.h"
#include "net/proto/words.h"

enum db_event {
	DB_TEXT = 1,	  /* talk->text is whole, and names talk->asked */
	DB_PREPARE = 2,	  /* talk->name stands for talk->asked's statement from now on */
	DB_RECALL = 4,	  /* talk->asked is the statement that talk->name stands for */
	DB_ASK = 8,	  /* talk->asked has been sent */
	DB_ANSWER = 16,	  /* the oldest call has ended, with talk->error */
	DB_PREPARED = 32, /* and talk->name stands for its statement */
	/* These end the work on one write or read. */
	DB_DRAINED = 64,
	DB_LOST = 128,	  /* the bytes are not what the protocol has there */
	DB_REFUSED = 256, /* the connection has gone into a mode that cannot be followed */
};

enum db_kind {
	DB_NO_CALL,
	DB_CALL,
	DB_EXECUTE,   /* PostgreSQL: no Sync came with it, so it ends before ReadyForQuery */
	DB_SUBSCRIBE, /* Redis: a push answers it */
	/* These run no statement, and count only if they fail to prepare one. */
	DB_UPKEEP,
	DB_PREPARATION, /* MySQL: its answer names the statement */
};

struct db_call {
	uint64_t start; /* 0 where it found no room */
	uint64_t statement;
	uint32_t number; /* in the order of its connection */
	uint8_t kind;
	bool is_held;
};

#define DB_HEAD_SIZE 24
/* As stream->want: the message's next bytes are SQL, for sql.h. */
#define DB_WANTS_SQL 255

/* One direction. */
struct db_stream {
	uint64_t skip;
	uint64_t left;	 /* of the message, after what is skipped and wanted */
	uint64_t number; /* or the name, that is being read */
	uint64_t count;	 /* of items or bytes: the parser's own */
	uint8_t state;	 /* 0 between messages */
	uint8_t want, have;
	uint8_t type, phase; /* of the message, and of the reply: the parser's own */
	bool flag;
	uint8_t head[64] __attribute__((aligned(8)));
};

/* A normalised statement, as it is being made. */
struct db_text {
	uint32_t length;
	uint32_t operation_length;
	uint64_t operation; /* its first eight bytes */
	bool is_unreadable;
	struct statement_record out;
};

struct sql_lexer {
	uint64_t word, last_word; /* their first eight bytes, in capitals */
	uint64_t tag, candidate;  /* hashes: of a dollar quote's tag, and of what may be its end */
	uint32_t budget;	  /* of bytes to read */
	uint32_t token_at, word_at; /* in the text; the first is before any space */
	uint32_t rows_end;	    /* of the first row after VALUES */
	uint32_t depth, comment_depth;
	uint16_t held_back; /* bytes that a parser has taken, and that come before the input */
	uint8_t held_back_count;
	uint8_t state, quote, previous;
	bool is_mysql, has_space, is_in_rows;
	bool has_escapes, string_has_escapes; /* a backslash is known to escape a quote */
	bool is_after_wide, is_code_comment;
};

#define DB_CALLS_AT_HAND 8

struct db_talk {
	uint8_t system;
	uint8_t awaited;	      /* the kind of the oldest call */
	bool has_answered;	      /* which proves the protocol */
	bool is_subscriber;	      /* the server speaks unasked */
	bool is_sending_file;	      /* MySQL's LOAD DATA LOCAL */
	bool has_escapes;	      /* MySQL has said that a backslash escapes */
	bool ends_held, ends_unknown; /* what the reply has shown of its call */
	uint32_t begun, ended;
	uint32_t stop;		      /* the latest events */
	uint32_t request_id;	      /* MongoDB's latest */
	uint64_t name;		      /* of a prepared statement; 0 for the latest unnamed one */
	uint64_t unnamed, unexecuted; /* statements */
	uint64_t error;
	uint64_t identity, peer, arrival; /* the includer's */
	struct db_call asked, oldest;
	struct db_stream requests, replies;
	struct db_call calls[DB_CALLS_AT_HAND];
	struct sql_lexer lexer;
	struct db_text text;
};

/* Goes on to `state` with `size` bytes from outside any message. */
PORTABLE_INLINE int db_expect(struct db_stream *stream, uint8_t state, uint8_t size)
{
	stream->state = state;
	stream->want = size;
	return 0;
}

/* The same with the message's next bytes. */
PORTABLE_INLINE int db_take(struct db_stream *stream, uint8_t state, uint8_t size)
{
	if (size > stream->left)
		return DB_LOST;
	stream->left -= size;
	return db_expect(stream, state, size);
}

/* The same after the rest of the message. */
PORTABLE_INLINE int db_pass(struct db_stream *stream, uint8_t state, uint8_t size)
{
	stream->skip += stream->left;
	stream->left = 0;
	return db_expect(stream, state, size);
}

PORTABLE_INLINE int db_ask(struct db_talk *talk, enum db_kind kind)
{
	talk->asked.kind = kind;
	return DB_ASK;
}

PORTABLE_INLINE uint64_t db_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

PORTABLE_INLINE uint32_t little_32(const uint8_t *bytes)
{
	return WORD_AT(bytes);
}

PORTABLE_INLINE uint32_t big_32(const uint8_t *bytes)
{
	return __builtin_bswap32(little_32(bytes));
}

PORTABLE_INLINE bool is_digit(uint8_t byte)
{
	return (uint8_t)(byte - '0') < 10;
}

PORTABLE_INLINE bool is_letter(uint8_t byte)
{
	return (uint8_t)((byte | 0x20) - 'a') < 26;
}

/* Whether SQL, or a name, may start with it. */
PORTABLE_INLINE bool is_printable(uint8_t byte)
{
	return (uint8_t)(byte - ' ') < 0x5f || (uint8_t)(byte - '\t') < 5;
}

/* A socket with little room takes only part of a write, but seldom less than this. */
#define DB_LARGE_WRITE 8192

/* Whether a write of `size` bytes may start with a message of `length`. */
PORTABLE_INLINE bool db_fits(uint64_t length, uint64_t size)
{
	return length <= size || size >= DB_LARGE_WRITE;
}

PORTABLE_INLINE uint8_t *text_at(struct db_text *text, uint32_t index)
{
	return text->out.text + bounded(index, STATEMENT_SIZE);
}

PORTABLE_INLINE void text_put(struct db_text *text, uint8_t byte)
{
	*text_at(text, text->length++) = byte;
}

PORTABLE_INLINE void text_clear(struct db_text *text)
{
	text->length = text->operation_length = text->operation = text->is_unreadable = 0;
}

PORTABLE_INLINE void text_keep_operation(struct db_text *text)
{
	WORD_AT(text->out.text) = text->operation;
	text->length = text->operation_length;
}

PORTABLE_INLINE void text_give_up(struct db_text *text)
{
	text_keep_operation(text);
	text->is_unreadable = true;
}
