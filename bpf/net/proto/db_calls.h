/*
 * Follows a connection to a database: drives its protocol's parser, and pairs replies with calls.
 *
 * A connection is recognised by a statement, never by its handshake. So one from before attach is
 * picked up like any other, and credentials are never looked at.
 *
 * The includer defines struct call, with its `input` and `now`, and the functions declared here.
 */
#pragma once

#include "net/proto/mongodb.h"
#include "net/proto/mysql.h"
#include "net/proto/postgres.h"
#include "net/proto/redis.h"

/* The most that bpf_loop() allows. */
#define MAX_DB_STEPS (1 << 23)

/* The id of talk->text, which this may shorten. */
static uint64_t db_name_statement(struct call *call, struct db_talk *talk);
/* For prepared statements, by talk->name. Finding gives STATEMENT_PREPARED_EARLIER for none. */
static void db_keep_prepared(const struct db_talk *talk, uint64_t statement);
static uint64_t db_find_prepared(const struct db_talk *talk);
/* For the calls of a long pipeline: keeps talk->asked, and moves one to talk->oldest. */
static void db_keep_call(struct call *call, const struct db_talk *talk);
static bool db_take_call(struct call *call, struct db_talk *talk);
/* talk->oldest has ended. */
static void db_count_call(struct call *call, struct db_talk *talk);
static void db_drop(const struct call *call, enum db_drop reason, uint32_t count);

/* By the start of a write, which is in the window. */
GLOBAL_FUNCTION int db_detect(const struct input *input)
{
	const uint8_t *bytes;
	uint64_t size;

	if (!input || input_available(input) < 8)
		return DB_NO_SYSTEM;
	bytes = input_bytes(input);
	size = input_left(input);
	if (input_available(input) >= 16 && mongo_detect(bytes, size))
		return DB_MONGODB;
	if (postgres_detect(bytes, size))
		return DB_POSTGRESQL;
	if (redis_detect(bytes, size))
		return DB_REDIS;
	return mysql_detect(bytes, size) ? DB_MYSQL : DB_NO_SYSTEM;
}

/* For a struct db_talk that is all zeroes. */
PORTABLE_INLINE void db_begin(struct db_talk *talk, enum db_system system)
{
	talk->system = system;
	talk->unnamed = STATEMENT_PREPARED_EARLIER;
	talk->requests.want = talk->replies.want = system == DB_POSTGRESQL ? POSTGRES_HEAD
						   : system == DB_MYSQL	   ? MYSQL_HEAD
						   : system == DB_MONGODB  ? MONGO_HEAD
									   : 1;
}

PORTABLE_INLINE uint32_t db_pending(const struct db_talk *talk)
{
	return talk->begun - talk->ended;
}

struct db_hashing {
	struct db_text *text;
};

static long db_hash_word(uint32_t index, struct db_hashing *hashing)
{
	struct db_text *text = hashing->text;

	text->out.id = db_mix(text->out.id, WORD_AT(text_at(text, 8 * index)));
	return 0;
}

/* Terminates the text, and sets its id. */
GLOBAL_FUNCTION int db_hash_text(struct db_talk *talk)
{
	struct db_hashing hashing;

	if (!talk)
		return 0;
	hashing.text = &talk->text;
	WORD_AT(text_at(&talk->text, talk->text.length)) = 0;
	talk->text.out.id = talk->text.out.system = talk->system;
	repeat(talk->text.length / 8 + 1, db_hash_word, &hashing);
	talk->text.out.id |= 1ULL << 63;
	return 0;
}

GLOBAL_FUNCTION int db_add_call(struct call *call, struct db_talk *talk)
{
	if (!call || !talk)
		return 0;
	talk->asked.start = call->now;
	talk->asked.number = talk->begun;
	if (!db_pending(talk)) {
		talk->oldest = talk->asked;
		talk->awaited = talk->asked.kind;
	} else if (db_pending(talk) <= DB_CALLS_AT_HAND) {
		talk->calls[bounded(talk->begun, DB_CALLS_AT_HAND)] = talk->asked;
	} else {
		db_keep_call(call, talk);
	}
	talk->begun++;
	return 0;
}

/* One that found no room still takes its turn, so that later replies are paired rightly. */
GLOBAL_FUNCTION int db_remove_call(struct call *call, struct db_talk *talk)
{
	if (!call || !talk)
		return 0;
	talk->ends_held = talk->ends_unknown = false;
	talk->awaited = DB_NO_CALL;
	if (++talk->ended == talk->begun)
		return 0;
	talk->oldest = talk->calls[bounded(talk->ended, DB_CALLS_AT_HAND)];
	if (talk->oldest.number != talk->ended && !db_take_call(call, talk))
		talk->oldest = (struct db_call){ .kind = DB_CALL };
	talk->awaited = talk->oldest.kind;
	return 0;
}

PORTABLE_INLINE void db_end_call(struct call *call, struct db_talk *talk)
{
	struct db_call *oldest = &talk->oldest;

	oldest->is_held |= talk->ends_held;
	if (talk->ends_unknown)
		oldest->statement = STATEMENT_UNKNOWN;
	if (!oldest->start)
		db_drop(call, DROP_DB_PIPELINE_FULL, 1);
	else if (oldest->kind < DB_UPKEEP || (talk->error && oldest->statement))
		db_count_call(call, talk);
	db_remove_call(call, talk);
}

GLOBAL_FUNCTION int db_on_answer(struct call *call, struct db_talk *talk, int events)
{
	if (!call || !talk)
		return 0;
	if (!db_pending(talk)) {
		talk->ends_held = talk->ends_unknown = false;
		db_drop(call, DROP_DB_CALL_NOT_SEEN, 1);
		return 0;
	}
	if (events & DB_PREPARED)
		db_keep_prepared(talk, talk->oldest.statement);
	talk->has_answered = true;
	db_end_call(call, talk);
	return 0;
}

GLOBAL_FUNCTION int db_on_statement(struct call *call, struct db_talk *talk, int events)
{
	if (!call || !talk)
		return 0;
	if (events & DB_RECALL) {
		talk->asked.statement = talk->name ? db_find_prepared(talk) : talk->unnamed;
		return 0;
	}
	if (talk->text.is_unreadable)
		db_drop(call, DROP_DB_STATEMENT_UNREADABLE, 1);
	talk->asked.statement =
		talk->text.length ? db_name_statement(call, talk) : STATEMENT_UNKNOWN;
	if (!(events & DB_PREPARE))
		return 0;
	talk->unexecuted = talk->asked.statement;
	if (talk->name)
		db_keep_prepared(talk, talk->asked.statement);
	else
		talk->unnamed = talk->asked.statement;
	return 0;
}

/* For a window that is empty. */
GLOBAL_FUNCTION int db_refill(struct input *input)
{
	if (!input || !input_left(input))
		return DB_DRAINED;
	return (input->buffer_left ? input_fill(input, 0) : input_next_buffer(input)) ? 0 : DB_LOST;
}

/* Returns whether the stream has all that its parser wants. If not, the window is empty. */
PORTABLE_INLINE bool db_gather(struct db_stream *stream, struct input *input)
{
	uint32_t count = stream->want - stream->have;
	const uint8_t *from;
	uint8_t *to;

	if (stream->skip) {
		input_skip(input, &stream->skip);
		if (stream->skip)
			return false;
	}
	from = input_bytes(input);
	to = stream->head + bounded(stream->have, 32);
	for (int i = 0; i < DB_HEAD_SIZE; i += 8)
		WORD_AT(to + i) = WORD_AT(from + i);
	if (count > input_available(input)) {
		stream->have += input_available(input);
		input->at = input->end;
		return false;
	}
	input->at += count;
	stream->have = 0;
	return true;
}

PORTABLE_INLINE int db_parse_request(struct db_talk *talk, struct input *input)
{
	struct db_stream *stream = &talk->requests;

	if (!(stream->want == DB_WANTS_SQL ? sql_feed(talk, input) : db_gather(stream, input)))
		return input_available(input) ? 0 : db_refill(input);
	switch (talk->system) {
	case DB_POSTGRESQL:
		return postgres_request(talk);
	case DB_MYSQL:
		return mysql_request(talk);
	case DB_REDIS:
		return redis_request(talk);
	default:
		return mongo_request(talk);
	}
}

PORTABLE_INLINE int db_parse_reply(struct db_talk *talk, struct input *input)
{
	if (!db_gather(&talk->replies, input))
		return db_refill(input);
	switch (talk->system) {
	case DB_POSTGRESQL:
		return postgres_reply(talk);
	case DB_MYSQL:
		return mysql_reply(talk);
	case DB_REDIS:
		return redis_reply(talk);
	default:
		return mongo_reply(talk);
	}
}

struct db_reading {
	struct call *call;
	struct db_talk *talk;
};

static long db_step_requests(uint32_t index, struct db_reading *reading)
{
	struct db_talk *talk = reading->talk;
	struct call *call = reading->call;
	int events = db_parse_request(talk, &call->input);

	(void)index;
	/* clang 19 would return `events`, which Linux 6.1 does not know to be 0 in this case. */
	if (!events)
		return (long)bounded(0, 2);
	if (events == DB_DRAINED && talk->system == DB_POSTGRESQL)
		events |= postgres_release_execute(talk, DB_EXECUTE);
	if (events & (DB_TEXT | DB_RECALL))
		db_on_statement(call, talk, events);
	/* MongoDB takes one call at a time, so the reply to that one was missed. */
	if (events & DB_ASK && talk->system == DB_MONGODB && db_pending(talk)) {
		db_drop(call, DROP_DB_FRAMING_LOST, 1);
		db_remove_call(call, talk);
	}
	if (events & DB_ASK)
		db_add_call(call, talk);
	if (events & DB_ANSWER)
		db_on_answer(call, talk, events);
	talk->stop = events;
	return events >= DB_DRAINED;
}

static long db_step_replies(uint32_t index, struct db_reading *reading)
{
	int events = db_parse_reply(reading->talk, &reading->call->input);

	(void)index;
	if (events & DB_ANSWER)
		db_on_answer(reading->call, reading->talk, events);
	reading->talk->stop = events;
	return events >= DB_DRAINED;
}

/* Takes call->input. Returns 0; or DB_LOST or DB_REFUSED, after which only db_abandon() is left. */
PORTABLE_INLINE int db_follow(struct call *call, struct db_talk *talk, bool is_reply)
{
	struct db_reading reading = { call, talk };

	talk->stop = 0;
	if (is_reply) {
		repeat(MAX_DB_STEPS, db_step_replies, &reading);
	} else {
		repeat(MAX_DB_STEPS, db_step_requests, &reading);
	}
	return talk->stop & DB_DRAINED ? 0 : talk->stop & DB_REFUSED ?: DB_LOST;
}

static long db_abandon_oldest(uint32_t index, struct db_reading *reading)
{
	(void)index;
	if (reading->talk->error)
		db_on_answer(reading->call, reading->talk, 0);
	else
		db_remove_call(reading->call, reading->talk);
	return 0;
}

/* Ends the calls that are pending: as failed with the errno `error`, or with 0 as lost. */
PORTABLE_INLINE void db_abandon(struct call *call, struct db_talk *talk, uint32_t error)
{
	struct db_reading reading = { call, talk };
	uint32_t count = db_pending(talk);

	talk->error = error && talk->has_answered ? DB_ERRNO | error : 0;
	if (count && !talk->error)
		db_drop(call, DROP_DB_FRAMING_LOST, count);
	repeat(count, db_abandon_oldest, &reading);
}
