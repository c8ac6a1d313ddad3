/* Runs the database parsers as the kernel does, and writes down the calls that they count. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "base/macros.h"
#include "base/strings.h"
#include "base/table.h"
#include "events/db/statement.h"
#include "net/proto/input.h"

struct call {
	struct input input;
	uint64_t now;
};

#include "net/proto/db_calls.h"

struct kept_call {
	uint64_t number;
	struct db_call call;
};

struct kept_statement {
	uint64_t name, statement;
};

static struct {
	struct db_talk talk;
	struct strings texts; /* a statement's id is its text's, past the two that are taken */
	struct table calls, prepared;
	FILE *out;
	char *transcript;
	size_t size;
	bool has_stopped;
} conversation;

static long input_fetch(void *out, uint32_t size, uint64_t address)
{
	memcpy(out, (void *)address, size);
	return 0;
}

static uint64_t db_name_statement(struct call *call, struct db_talk *talk)
{
	(void)call;
	db_hash_text(talk);
	return 2 + strings_intern(&conversation.texts, (const char *)talk->text.out.text);
}

static void db_keep_prepared(const struct db_talk *talk, uint64_t statement)
{
	((struct kept_statement *)table_get(&conversation.prepared, &talk->name))->statement =
		statement;
}

static uint64_t db_find_prepared(const struct db_talk *talk)
{
	const struct kept_statement *kept = table_find(&conversation.prepared, &talk->name);

	return kept ? kept->statement : STATEMENT_PREPARED_EARLIER;
}

static void db_keep_call(struct call *call, const struct db_talk *talk)
{
	(void)call;
	((struct kept_call *)table_get(&conversation.calls, &(uint64_t){ talk->asked.number }))
		->call = talk->asked;
}

static bool db_take_call(struct call *call, struct db_talk *talk)
{
	const struct kept_call *kept = table_find(&conversation.calls, &(uint64_t){ talk->ended });

	(void)call;
	if (kept)
		talk->oldest = kept->call;
	return kept;
}

/* "TEXT;", with " (held)" and " !CODE" before the semicolon where they apply. */
static void db_count_call(struct call *call, struct db_talk *talk)
{
	uint64_t id = talk->oldest.statement;
	struct statement_names names = { .text = "earlier" };

	(void)call;
	if (id != STATEMENT_PREPARED_EARLIER)
		statement_name(talk->system, id ? strings_text(&conversation.texts, id - 2) : "",
			       &names);
	fprintf(conversation.out, "%s%s%s%s;", names.text, talk->oldest.is_held ? " (held)" : "",
		talk->error ? " !" : "",
		talk->error & DB_ERRNO ? "errno" : db_error_code(talk->system, talk->error).text);
}

static void db_drop(const struct call *call, enum db_drop reason, uint32_t count)
{
	static const char *const names[] = {
		[DROP_DB_PIPELINE_FULL] = "full",
		[DROP_DB_FRAMING_LOST] = "lost",
		[DROP_DB_CALL_NOT_SEEN] = "unseen",
		[DROP_DB_STATEMENT_UNREADABLE] = "unreadable",
	};

	(void)call;
	fprintf(conversation.out, "<%u %s>", count, names[reason]);
}

static inline void begin_conversation(enum db_system system)
{
	free(conversation.transcript);
	memset(&conversation, 0, sizeof(conversation));
	db_begin(&conversation.talk, system);
	strings_init(&conversation.texts);
	conversation.calls = TABLE_OF(struct kept_call, number);
	conversation.prepared = TABLE_OF(struct kept_statement, name);
	conversation.out = open_memstream(&conversation.transcript, &conversation.size);
}

/* One system call, whose buffers have `piece` bytes each. ASan sees a read past any of them. */
static inline void transfer(bool is_reply, const void *bytes, size_t size, size_t piece)
{
	size_t count = (size + piece - 1) / piece;
	struct iovec *buffers = calloc(count + 1, sizeof(*buffers));
	struct call call = { .now = 1 };

	for (size_t i = 0; i < count; i++) {
		size_t length = MIN(piece, size - i * piece);

		buffers[i] = (struct iovec){
			memcpy(malloc(length), (const char *)bytes + i * piece, length), length
		};
	}
	input_from_vectors(&call.input, (uint64_t)buffers, size);
	if (!conversation.has_stopped && db_follow(&call, &conversation.talk, is_reply)) {
		fputs("<stop>", conversation.out);
		db_abandon(&call, &conversation.talk, 0);
		conversation.has_stopped = true;
	}
	while (count)
		free(buffers[--count].iov_base);
	free(buffers);
}

/* Closes the connection. The transcript lasts until the next conversation. */
static inline const char *end_conversation(void)
{
	db_abandon(&(struct call){ .now = 1 }, &conversation.talk, 1);
	fclose(conversation.out);
	strings_free(&conversation.texts);
	table_free(&conversation.calls);
	table_free(&conversation.prepared);
	return conversation.transcript;
}

static inline enum db_system detect(const void *bytes, size_t size)
{
	struct input input = { 0 };

	input_from_buffer(&input, (uint64_t)bytes, size);
	return size && input_open(&input) ? db_detect(&input) : DB_NO_SYSTEM;
}
