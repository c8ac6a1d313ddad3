/*
 * Normalises SQL as it streams by, so that no value ever leaves the kernel:
 *
 *   SELECT a FROM t WHERE b IN (1, $2) AND c = 'x' -- why   becomes
 *   SELECT a FROM t WHERE b IN (?) AND c = ?
 *
 * Only statements that read or write rows keep their text, since others take values as bare words
 * (SET, LISTEN, CREATE USER). Wherever the end of a literal is in doubt, the operation alone stays.
 */
#pragma once

#include "net/proto/db_state.h"

/* A statement is cut after so many bytes on the wire. */
#define MAX_SQL_READ 16384
#define MAX_SQL_KEPT (STATEMENT_SIZE - 16)

enum sql_state {
	SQL_BETWEEN,
	SQL_WORD,
	SQL_NUMBER,
	SQL_SIGN,   /* after '-' or '/' */
	SQL_DASHES, /* MySQL's "--" starts a comment only before a space */
	SQL_AFTER_STRING,
	SQL_LINE_COMMENT,
	/* A statement cannot end in any of these. */
	SQL_NAME,
	SQL_STRING,
	SQL_ESCAPE,
	SQL_COMMENT,
	SQL_TAG,
	SQL_DOLLAR_STRING,
	SQL_DONE,
};

/* What each state's function returns: whether the next state must see the byte too. */
#define SQL_TAKEN false
#define SQL_AGAIN true

PORTABLE_INLINE int sql_begin(struct db_talk *talk, uint8_t next_state)
{
	text_clear(&talk->text);
	talk->lexer = (struct sql_lexer){ .budget = MAX_SQL_READ,
					  .is_mysql = talk->system == DB_MYSQL,
					  .has_escapes = talk->has_escapes };
	return db_expect(&talk->requests, next_state, DB_WANTS_SQL);
}

PORTABLE_INLINE bool sql_go(struct sql_lexer *lexer, enum sql_state state, bool result)
{
	lexer->state = state;
	return result;
}

PORTABLE_INLINE bool sql_give_up(struct sql_lexer *lexer, struct db_text *text)
{
	text_give_up(text);
	return sql_go(lexer, SQL_DONE, SQL_TAKEN);
}

PORTABLE_INLINE bool sql_is_word_byte(uint8_t byte)
{
	return is_letter(byte) || is_digit(byte) || byte == '_' || byte >= 0x80;
}

/* A list of values is one value, so that its length makes no new statement. */
PORTABLE_INLINE void sql_put_value(const struct sql_lexer *lexer, struct db_text *text)
{
	uint64_t tail = first_bytes(WORD_AT(text_at(text, text->length - 3)), 3);
	bool is_list = lexer->last_word == WORD_OF("IN") || lexer->last_word == WORD_OF("ARRAY");

	if (is_list && text->length >= 3 && tail == WORD_OF("?, "))
		text->length -= 2;
	else if (is_list && text->length >= 3 && tail >> 8 == WORD_OF("?,"))
		text->length -= 1;
	else
		text_put(text, '?');
}

/* Likewise, of the rows after VALUES only the first stays. */
PORTABLE_INLINE void sql_note_bracket(struct sql_lexer *lexer, struct db_text *text, uint8_t byte)
{
	if (byte == '(') {
		lexer->depth++;
	} else if (byte == ')' && !lexer->depth) {
		lexer->is_in_rows = false;
	} else if (byte == ')' && !--lexer->depth) {
		lexer->rows_end = lexer->rows_end ?: text->length;
		text->length = lexer->rows_end;
	}
}

PORTABLE_INLINE bool sql_begin_comment(struct sql_lexer *lexer, struct db_text *text,
				       enum sql_state state)
{
	text->length = lexer->token_at;
	lexer->has_space = text->length;
	lexer->comment_depth = 1;
	lexer->candidate = lexer->word = lexer->is_code_comment = 0;
	return sql_go(lexer, state, SQL_TAKEN);
}

PORTABLE_INLINE bool sql_begin_value(struct sql_lexer *lexer, struct db_text *text, uint8_t byte)
{
	sql_put_value(lexer, text);
	lexer->quote = byte;
	lexer->tag = 0;
	if (byte == '$')
		return sql_go(lexer, SQL_TAG, SQL_TAKEN);
	return sql_go(lexer, byte == '\'' || byte == '"' ? SQL_STRING : SQL_NUMBER, SQL_TAKEN);
}

PORTABLE_INLINE bool sql_between(struct sql_lexer *lexer, struct db_text *text, uint8_t byte)
{
	if (!byte || byte == ';')
		return sql_go(lexer, SQL_DONE, SQL_TAKEN);
	if (byte <= ' ') {
		lexer->has_space = text->length;
		return SQL_TAKEN;
	}
	lexer->token_at = text->length;
	if (lexer->has_space)
		text_put(text, ' ');
	lexer->has_space = false;
	if (is_digit(byte) || byte == '\'' ||
	    (lexer->is_mysql ? byte == '"' || byte == '?' : byte == '$'))
		return sql_begin_value(lexer, text, byte);
	if (sql_is_word_byte(byte)) {
		lexer->word = 0;
		lexer->word_at = text->length;
		return sql_go(lexer, SQL_WORD, SQL_AGAIN);
	}
	if (byte == '#' && lexer->is_mysql)
		return sql_begin_comment(lexer, text, SQL_LINE_COMMENT);
	if (byte == '\\' || (byte == '`' && !lexer->is_mysql))
		return sql_give_up(lexer, text);
	text_put(text, byte);
	lexer->quote = byte;
	if (byte == '"' || byte == '`')
		return sql_go(lexer, SQL_NAME, SQL_TAKEN);
	if (byte == '-' || byte == '/')
		return sql_go(lexer, SQL_SIGN, SQL_TAKEN);
	if (lexer->is_in_rows)
		sql_note_bracket(lexer, text, byte);
	return SQL_TAKEN;
}

PORTABLE_INLINE bool sql_keeps_text(uint64_t operation)
{
	return operation == WORD_OF("SELECT") || operation == WORD_OF("INSERT") ||
	       operation == WORD_OF("UPDATE") || operation == WORD_OF("DELETE") ||
	       operation == WORD_OF("WITH") || operation == WORD_OF("REPLACE") ||
	       operation == WORD_OF("MERGE") || operation == WORD_OF("CALL") ||
	       operation == WORD_OF("COPY");
}

PORTABLE_INLINE bool sql_end_word(struct sql_lexer *lexer, struct db_text *text, uint8_t byte)
{
	uint32_t length = text->length - lexer->word_at;
	uint64_t word = lexer->word;

	if (!text->operation_length) {
		text->operation = word;
		text->operation_length = length < 8 ? length : 8;
		if (sql_keeps_text(word))
			return sql_go(lexer, SQL_BETWEEN, SQL_AGAIN);
		text_keep_operation(text);
		return sql_go(lexer, SQL_DONE, SQL_TAKEN);
	}
	if (byte == '\'' && length == 1) { /* E'', N'', X'' or B'' */
		text->length = lexer->word_at;
		lexer->string_has_escapes = word == 'E' && !lexer->is_mysql;
	} else if (word == WORD_OF("TRUE") || word == WORD_OF("FALSE")) {
		text->length = lexer->word_at;
		sql_put_value(lexer, text);
	} else {
		lexer->last_word = word;
		if (!lexer->depth) {
			lexer->is_in_rows = word == WORD_OF("VALUES");
			lexer->rows_end = 0;
		}
	}
	return sql_go(lexer, SQL_BETWEEN, SQL_AGAIN);
}

PORTABLE_INLINE bool sql_word(struct sql_lexer *lexer, struct db_text *text, uint8_t byte)
{
	uint32_t index = text->length - lexer->word_at;

	if (!sql_is_word_byte(byte) && byte != '$')
		return sql_end_word(lexer, text, byte);
	if (index < 8)
		lexer->word |= (uint64_t)(byte & ~0x20) << 8 * index;
	text_put(text, byte);
	return SQL_TAKEN;
}

PORTABLE_INLINE bool sql_sign(struct sql_lexer *lexer, struct db_text *text, uint8_t byte)
{
	uint8_t before = lexer->token_at ? *text_at(text, lexer->token_at - 1) : 0;

	if (lexer->quote == '/')
		return byte == '*' ? sql_begin_comment(lexer, text, SQL_COMMENT)
				   : sql_go(lexer, SQL_BETWEEN, SQL_AGAIN);
	if (byte == '-')
		return lexer->is_mysql ? sql_go(lexer, SQL_DASHES, SQL_TAKEN)
				       : sql_begin_comment(lexer, text, SQL_LINE_COMMENT);
	/* After a bracket, a comma, '<', '=' or '>', the minus is part of the value. */
	if (is_digit(byte) && (before == '(' || before == ',' || (uint8_t)(before - '<') < 3))
		text->length--;
	return sql_go(lexer, SQL_BETWEEN, SQL_AGAIN);
}

PORTABLE_INLINE bool sql_string(struct sql_lexer *lexer, uint8_t byte)
{
	if (byte == lexer->quote)
		return sql_go(lexer, SQL_AFTER_STRING, SQL_TAKEN);
	if (byte != '\\')
		return SQL_TAKEN;
	lexer->is_after_wide = lexer->previous >= 0x80;
	return sql_go(lexer, SQL_ESCAPE, SQL_TAKEN);
}

/*
 * Whether a backslash escapes is a setting of the session, and in Shift JIS or GBK it may be half
 * of a character. That matters only where it would move the end of the string.
 */
PORTABLE_INLINE bool sql_escape(struct sql_lexer *lexer, struct db_text *text, uint8_t byte)
{
	bool is_sure = (lexer->has_escapes | lexer->string_has_escapes) & !lexer->is_after_wide;

	if ((byte == lexer->quote && !is_sure) || (byte == '\\' && lexer->is_after_wide))
		return sql_give_up(lexer, text);
	return sql_go(lexer, SQL_STRING, SQL_TAKEN);
}

/* A word right after a string is the rest of a value whose quote was not escaped. */
PORTABLE_INLINE bool sql_after_string(struct sql_lexer *lexer, struct db_text *text, uint8_t byte)
{
	if (byte == lexer->quote)
		return sql_go(lexer, SQL_STRING, SQL_TAKEN);
	lexer->string_has_escapes = false;
	return sql_is_word_byte(byte) ? sql_give_up(lexer, text)
				      : sql_go(lexer, SQL_BETWEEN, SQL_AGAIN);
}

/* PostgreSQL's comments nest. MySQL runs those that start with '!', so they can hold strings. */
PORTABLE_INLINE bool sql_comment(struct sql_lexer *lexer, struct db_text *text, uint8_t byte)
{
	uint64_t pair = (lexer->candidate << 8 | byte) & 0xffff;

	lexer->candidate = byte;
	if (lexer->word++ < 2 && (byte == '!' || byte == '+'))
		lexer->is_code_comment = lexer->is_mysql;
	if (lexer->is_code_comment && (byte == '\'' || byte == '"' || pair == ('/' << 8 | '*')))
		return sql_give_up(lexer, text);
	if (pair == ('/' << 8 | '*') && !lexer->is_mysql) {
		lexer->comment_depth++;
		lexer->candidate = 0;
	} else if (pair == ('*' << 8 | '/')) {
		lexer->candidate = 0;
		if (!--lexer->comment_depth)
			lexer->state = SQL_BETWEEN;
	}
	return SQL_TAKEN;
}

#define SQL_NO_TAG (~0ULL)

/* After a '$' comes a parameter's number, or the tag of a string that ends at the same tag. */
PORTABLE_INLINE bool sql_tag(struct sql_lexer *lexer, struct db_text *text, uint8_t byte)
{
	if (!lexer->tag && is_digit(byte))
		return sql_go(lexer, SQL_NUMBER, SQL_TAKEN);
	if (byte == '$') {
		lexer->candidate = SQL_NO_TAG;
		return sql_go(lexer, SQL_DOLLAR_STRING, SQL_TAKEN);
	}
	lexer->tag = db_mix(lexer->tag, byte);
	return sql_is_word_byte(byte) ? SQL_TAKEN : sql_give_up(lexer, text);
}

PORTABLE_INLINE bool sql_dollar_string(struct sql_lexer *lexer, uint8_t byte)
{
	if (byte == '$' && lexer->candidate == lexer->tag)
		lexer->state = SQL_BETWEEN;
	lexer->candidate = byte == '$' ? 0 : db_mix(lexer->candidate, byte);
	return SQL_TAKEN;
}

/* A byte of 0 is the end of the statement. */
PORTABLE_INLINE bool sql_read(struct sql_lexer *lexer, struct db_text *text, uint8_t byte)
{
	if (lexer->state == SQL_WORD)
		return sql_word(lexer, text, byte);
	if (lexer->state == SQL_BETWEEN)
		return sql_between(lexer, text, byte);
	if (!byte && lexer->state >= SQL_NAME)
		return sql_give_up(lexer, text);
	switch (lexer->state) {
	case SQL_NUMBER:
		return sql_is_word_byte(byte) || byte == '.'
			       ? SQL_TAKEN
			       : sql_go(lexer, SQL_BETWEEN, SQL_AGAIN);
	case SQL_SIGN:
		return sql_sign(lexer, text, byte);
	case SQL_DASHES:
		if (byte > ' ')
			return sql_give_up(lexer, text);
		sql_begin_comment(lexer, text, SQL_LINE_COMMENT);
		return SQL_AGAIN;
	case SQL_AFTER_STRING:
		return sql_after_string(lexer, text, byte);
	case SQL_LINE_COMMENT:
		return !byte || byte == '\n' || (byte == '\r' && !lexer->is_mysql)
			       ? sql_go(lexer, SQL_BETWEEN, SQL_AGAIN)
			       : SQL_TAKEN;
	case SQL_NAME:
		text_put(text, byte);
		return byte == lexer->quote ? sql_go(lexer, SQL_BETWEEN, SQL_TAKEN) : SQL_TAKEN;
	case SQL_STRING:
		return sql_string(lexer, byte);
	case SQL_ESCAPE:
		return sql_escape(lexer, text, byte);
	case SQL_COMMENT:
		return sql_comment(lexer, text, byte);
	case SQL_TAG:
		return sql_tag(lexer, text, byte);
	default:
		return sql_dollar_string(lexer, byte);
	}
}

struct sql_reading {
	struct db_talk *talk;
	struct input *input;
};

static long sql_step(uint32_t index, struct sql_reading *reading)
{
	struct db_talk *talk = reading->talk;
	struct sql_lexer *lexer = &talk->lexer;
	struct input *input = reading->input;
	uint8_t byte = 0;

	(void)index;
	if (lexer->state == SQL_DONE)
		return 1;
	if (!lexer->budget || talk->text.length >= MAX_SQL_KEPT) {
		WORD_AT(text_at(&talk->text, talk->text.length)) = WORD_OF("...");
		talk->text.length += 3;
		return sql_go(lexer, SQL_DONE, true);
	}
	if (lexer->held_back_count) {
		byte = lexer->held_back;
	} else if (talk->requests.left) {
		if (!input_available(input))
			return 1;
		byte = *input_bytes(input);
	}
	if (sql_read(lexer, &talk->text, byte) == SQL_AGAIN)
		return 0;
	lexer->previous = byte;
	lexer->budget--;
	if (lexer->held_back_count) {
		lexer->held_back >>= 8;
		lexer->held_back_count--;
	} else if (talk->requests.left) {
		talk->requests.left--;
		input->at++;
	}
	return 0;
}

/* Takes what the window has of the statement. Returns whether talk->text is whole. */
GLOBAL_FUNCTION int sql_feed(struct db_talk *talk, struct input *input)
{
	struct sql_reading reading = { talk, input };

	if (!talk || !input)
		return false;
	repeat(4 * INPUT_WINDOW, sql_step, &reading);
	return talk->lexer.state == SQL_DONE;
}
