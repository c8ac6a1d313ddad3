/*
 * MongoDB's OP_MSG. A command is a BSON document whose first key is its name, and whose first value
 * is often its collection. Of a reply only the outer fields are visited, for an error's code.
 */
#pragma once

#include "net/proto/db_state.h"

#define MONGO_HEAD 20 /* with OP_MSG's flags */
#define MONGO_LONGEST (64 << 20)
#define MONGO_OP_COMPRESSED 2012
#define MONGO_OP_MSG 2013
#define MONGO_MORE_TO_COME 2
#define MONGO_COMMAND_NOT_FOUND 59
#define MONGO_LONGEST_NAME 255
#define BSON_EMPTY 5

enum bson_type {
	BSON_END,
	BSON_DOUBLE,
	BSON_STRING,
	BSON_DOCUMENT,
	BSON_ARRAY,
	BSON_BINARY,
	BSON_OBJECT_ID = 7,
	BSON_BOOLEAN,
	BSON_DATE,
	BSON_NULL,
	BSON_INT32 = 16,
	BSON_TIMESTAMP,
	BSON_INT64,
};

enum mongo_state {
	MONGO_MESSAGE,
	MONGO_SECTION,
	MONGO_TYPE,
	MONGO_KEY,
	MONGO_VALUE, /* its first four bytes: a length, or an int32 */
	MONGO_COLLECTION,
	MONGO_END,
};

/* What a request's fields are visited for. */
enum mongo_phase {
	MONGO_FOR_COMMAND,
	MONGO_FOR_COLLECTION,
	MONGO_FOR_OPTIONS,
};

PORTABLE_INLINE bool mongo_is_message(const uint8_t *bytes)
{
	uint32_t length = little_32(bytes);

	return length > MONGO_HEAD && length < MONGO_LONGEST &&
	       little_32(bytes + 12) - MONGO_OP_COMPRESSED <= MONGO_OP_MSG - MONGO_OP_COMPRESSED;
}

PORTABLE_INLINE bool mongo_detect(const uint8_t *bytes, uint64_t size)
{
	return mongo_is_message(bytes) && !little_32(bytes + 8) && db_fits(little_32(bytes), size);
}

PORTABLE_INLINE int mongo_finish(struct db_stream *stream)
{
	return db_pass(stream, MONGO_END, 0);
}

PORTABLE_INLINE int mongo_skip(struct db_stream *stream, uint64_t size, uint8_t state, uint8_t want)
{
	if (size > stream->left)
		return DB_LOST;
	stream->left -= size;
	stream->skip = size;
	return db_take(stream, state, want);
}

/* After a key. A value of a rare type ends the visit. */
PORTABLE_INLINE int mongo_begin_value(struct db_stream *stream)
{
	switch (stream->type) {
	case BSON_STRING:
	case BSON_DOCUMENT:
	case BSON_ARRAY:
	case BSON_BINARY:
	case BSON_INT32:
		return db_take(stream, MONGO_VALUE, 4);
	case BSON_DOUBLE:
	case BSON_DATE:
	case BSON_TIMESTAMP:
	case BSON_INT64:
		return mongo_skip(stream, 8, MONGO_TYPE, 1);
	case BSON_OBJECT_ID:
		return mongo_skip(stream, 12, MONGO_TYPE, 1);
	case BSON_BOOLEAN:
	case BSON_NULL:
		return mongo_skip(stream, stream->type == BSON_BOOLEAN, MONGO_TYPE, 1);
	default:
		return mongo_finish(stream);
	}
}

PORTABLE_INLINE int mongo_skip_value(struct db_stream *stream)
{
	uint64_t size = little_32(stream->head);

	if (stream->type == BSON_INT32)
		size = 0;
	else if (stream->type == BSON_BINARY)
		size += 1;
	else if (stream->type != BSON_STRING)
		size -= 4;
	return mongo_skip(stream, size, MONGO_TYPE, 1);
}

/* The states that both directions have. A key's first eight bytes are in `number`. */
GLOBAL_FUNCTION int mongo_walk(struct db_stream *stream)
{
	if (!stream)
		return DB_LOST;
	switch (stream->state) {
	case MONGO_SECTION: /* a kind and a length; only the body's kind is 0 */
		if (stream->head[0])
			return mongo_skip(stream, little_32(stream->head + 1) - 4ULL, MONGO_SECTION,
					  5);
		return db_take(stream, MONGO_TYPE, 1);
	case MONGO_TYPE:
		stream->type = stream->head[0];
		stream->number = stream->count = 0;
		return stream->type ? db_take(stream, MONGO_KEY, 1) : mongo_finish(stream);
	case MONGO_KEY:
		if (!stream->head[0])
			return mongo_begin_value(stream);
		if (stream->count < 8)
			stream->number |= (uint64_t)stream->head[0] << 8 * stream->count;
		stream->count++;
		return db_take(stream, MONGO_KEY, 1);
	default:
		return mongo_skip_value(stream);
	}
}

/* Any other command's first value may be a user's name, or worse. */
PORTABLE_INLINE bool mongo_names_collection(uint64_t command)
{
	return command == WORD_OF("find") || command == WORD_OF("insert") ||
	       command == WORD_OF("update") || command == WORD_OF("delete") ||
	       command == WORD_OF("aggregat") || command == WORD_OF("count") ||
	       command == WORD_OF("distinct") || command == WORD_OF("findAndM") ||
	       command == WORD_OF("createIn") || command == WORD_OF("listInde");
}

PORTABLE_INLINE int mongo_request_key(struct db_talk *talk)
{
	struct db_stream *stream = &talk->requests;
	uint64_t key = stream->number;

	if (stream->phase == MONGO_FOR_COMMAND) {
		talk->text.operation = key;
		talk->text.operation_length = talk->text.length;
		if (mongo_names_collection(key))
			stream->phase = MONGO_FOR_COLLECTION;
		else if (key == WORD_OF("getMore") || key == WORD_OF("hello") ||
			 lower_case(key) == WORD_OF("ismaster"))
			stream->phase = MONGO_FOR_OPTIONS;
		else
			return mongo_finish(stream);
	} else if (key == WORD_OF("collecti") && talk->text.operation == WORD_OF("getMore")) {
		stream->phase = MONGO_FOR_COLLECTION;
	} else if (key == WORD_OF("maxAwait")) {
		talk->asked.is_held = true;
	}
	if (stream->phase != MONGO_FOR_COLLECTION)
		return mongo_walk(stream);
	if (stream->type != BSON_STRING)
		return mongo_finish(stream);
	text_put(&talk->text, ' ');
	return mongo_skip(stream, 4, MONGO_COLLECTION, 1);
}

/* `flag` says that no reply will come. */
PORTABLE_INLINE int mongo_request_head(struct db_talk *talk)
{
	struct db_stream *stream = &talk->requests;
	bool is_compressed = little_32(stream->head + 12) == MONGO_OP_COMPRESSED;

	if (!mongo_is_message(stream->head))
		return DB_LOST;
	text_clear(&talk->text);
	talk->text.is_unreadable = is_compressed;
	talk->asked.is_held = false;
	talk->request_id = little_32(stream->head + 4);
	stream->left = little_32(stream->head) - MONGO_HEAD;
	stream->flag = !is_compressed && stream->head[16] & MONGO_MORE_TO_COME;
	stream->phase = MONGO_FOR_COMMAND;
	return is_compressed ? mongo_finish(stream) : db_take(stream, MONGO_SECTION, 5);
}

GLOBAL_FUNCTION int mongo_request(struct db_talk *talk)
{
	struct db_stream *stream;

	if (!talk)
		return DB_LOST;
	stream = &talk->requests;
	if (stream->state == MONGO_MESSAGE)
		return mongo_request_head(talk);
	if (stream->state == MONGO_END) {
		talk->error = 0;
		return db_expect(stream, MONGO_MESSAGE, MONGO_HEAD) | DB_TEXT |
		       db_ask(talk, DB_CALL) | (stream->flag ? DB_ANSWER : 0);
	}
	if (talk->text.length > MONGO_LONGEST_NAME) {
		text_give_up(&talk->text);
		return mongo_finish(stream);
	}
	if (stream->state == MONGO_COLLECTION) {
		if (!stream->head[0])
			return mongo_finish(stream);
		text_put(&talk->text, stream->head[0]);
		return db_take(stream, MONGO_COLLECTION, 1);
	}
	if (stream->state == MONGO_KEY && !stream->head[0])
		return mongo_request_key(talk);
	if (stream->state == MONGO_KEY && stream->phase == MONGO_FOR_COMMAND)
		text_put(&talk->text, stream->head[0]);
	return mongo_walk(stream);
}

/*
 * Goes into the cursor, and into the first of the write errors. A change stream's cursor has a
 * postBatchResumeToken, and only one that waits for data returns an empty batch.
 */
PORTABLE_INLINE int mongo_reply_value(struct db_talk *talk)
{
	struct db_stream *stream = &talk->replies;
	uint32_t value = little_32(stream->head);
	uint64_t key = stream->number;

	if (key == WORD_OF("code") && stream->type == BSON_INT32) {
		talk->error = value ?: DB_ERROR_WITHOUT_CODE;
		talk->ends_unknown = value == MONGO_COMMAND_NOT_FOUND;
		return mongo_finish(stream);
	}
	if (stream->type != BSON_DOCUMENT && stream->type != BSON_ARRAY)
		return mongo_walk(stream);
	if (key == WORD_OF("cursor") || key == WORD_OF("writeErr") || key == WORD_OF("writeCon") ||
	    key == WORD_OF("0"))
		return db_take(stream, MONGO_TYPE, 1);
	stream->phase |= key == WORD_OF("nextBatc");
	talk->ends_held |= stream->phase && (key == WORD_OF("postBatc") || value == BSON_EMPTY);
	return mongo_walk(stream);
}

/* `flag` says that it answers the latest request. A server that streams sends others. */
GLOBAL_FUNCTION int mongo_reply(struct db_talk *talk)
{
	struct db_stream *stream;

	if (!talk)
		return DB_LOST;
	stream = &talk->replies;
	switch (stream->state) {
	case MONGO_MESSAGE:
		if (!mongo_is_message(stream->head))
			return DB_LOST;
		stream->left = little_32(stream->head) - MONGO_HEAD;
		stream->flag = talk->awaited && little_32(stream->head + 8) == talk->request_id;
		talk->error = stream->phase = 0;
		return stream->flag && little_32(stream->head + 12) == MONGO_OP_MSG
			       ? db_take(stream, MONGO_SECTION, 5)
			       : mongo_finish(stream);
	case MONGO_VALUE:
		return mongo_reply_value(talk);
	case MONGO_END:
		return db_expect(stream, MONGO_MESSAGE, MONGO_HEAD) |
		       (stream->flag ? DB_ANSWER : 0);
	default:
		return mongo_walk(stream);
	}
}
