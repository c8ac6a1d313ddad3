#include "sym/generated_text.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"

/* No scan from a mapping goes further, so that time stays linear on any text. */
#define MAX_WORD_LENGTH 256
#define MAX_BLANKS 8

/* Invalid UTF-8 decodes to one replacement character a byte. */
static size_t next_character(const char *at, uint32_t *c)
{
	size_t length = utf8_decode(at, c);

	if (!length)
		*c = 0xfffd;
	return length ? length : 1;
}

static uint32_t code_units(uint32_t c)
{
	return c > 0xffff ? 2 : 1;
}

size_t generated_text_length(const char *text)
{
	size_t length = 0;

	for (uint32_t c; *text; length += code_units(c))
		text += next_character(text, &c);
	return length;
}

static bool ends_line(uint32_t c)
{
	return c == '\n' || c == '\r' || c == 0x2028 || c == 0x2029;
}

/* False where the text has no such place. */
static bool advance(struct generated_text *text, struct source_position to)
{
	struct source_position *now = &text->position;

	while (*text->at && (now->line < to.line || now->column < to.column)) {
		uint32_t c;
		size_t length = next_character(text->at, &c);

		if (!ends_line(c)) {
			now->column += code_units(c);
		} else if (now->line < to.line) {
			length += c == '\r' && text->at[1] == '\n';
			*now = (struct source_position){ now->line + 1, 1 };
		} else {
			break;
		}
		text->at += length;
	}
	return now->line == to.line && now->column >= to.column;
}

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || (byte & 0x80);
}

static const char *skip_word(const char *start)
{
	const char *at = start + (*start == '#');

	while (is_word_byte(*at) && at - start < MAX_WORD_LENGTH)
		at++;
	return at;
}

static const char *skip_blanks(const char *at)
{
	for (int count = 0; *at == ' ' && count < MAX_BLANKS; count++)
		at++;
	return at;
}

/* What follows `keyword` and its blanks, or NULL. */
static const char *after_keyword(const char *at, const char *keyword)
{
	if (!text_starts_with(at, keyword) || is_word_byte(at[strlen(keyword)]))
		return NULL;
	return skip_blanks(at + strlen(keyword));
}

/* For V8 a function starts at its parameters, and an arrow function or a class at its beginning. */
static const char *start_of_function_value(const char *value)
{
	const char *after_async = after_keyword(value, "async");
	const char *rest = after_keyword(after_async ? after_async : value, "function");

	if (rest)
		return skip_blanks(rest + (*rest == '*'));
	if (after_async || *value == '(' || after_keyword(value, "class") ||
	    text_starts_with(skip_blanks(skip_word(value)), "=>"))
		return value;
	return NULL;
}

/* `start` is on the line of `text->at`, and only ASCII lies between where it is before it. */
static int add_renamed(struct generated_text *text, struct renamed_function function,
		       const char *start)
{
	struct renamed_function *entry;
	uint32_t c;

	function.key.start = text->position;
	if (start < text->at)
		function.key.start.column -= text->at - start;
	for (const char *at = text->at; at < start; function.key.start.column += code_units(c))
		at += next_character(at, &c);
	entry = table_get(text->renamed, &function.key);
	if (entry)
		*entry = function;
	return entry ? 0 : -ENOMEM;
}

/* The keyword, where the word at `text->at` is the name in "class NAME". */
static const char *class_keyword_before(const struct generated_text *text)
{
	ptrdiff_t length = strlen("class ");

	return text->at - text->start >= length && text_starts_with(text->at - length, "class ")
		       ? text->at - length
		       : NULL;
}

static int visit_name(struct generated_text *text, const char *original_name)
{
	const char *end = skip_word(text->at), *next = skip_blanks(end);
	const char *start = class_keyword_before(text);
	struct renamed_function function = { .key.name_hash = hash_bytes(text->at, end - text->at),
					     .original_name = original_name };

	/* A bundler writes "Foo = class _Foo". */
	if (start && text->class.original_name && *original_name == '_' &&
	    strcmp(original_name + 1, text->class.original_name) == 0)
		function.original_name = text->class.original_name;
	if (!start && *next == '(')
		start = next;
	else if (!start && (*next == '=' || *next == ':'))
		start = start_of_function_value(skip_blanks(next + 1));
	if (!start)
		return 0;
	if (after_keyword(start, "class"))
		text->class = function;
	if (strncmp(function.original_name, text->at, end - text->at) == 0 &&
	    !function.original_name[end - text->at])
		return 0;
	return add_renamed(text, function, start);
}

int generated_text_visit(struct generated_text *text, struct source_position position,
			 const char *original_name)
{
	const char *parameters;

	if (!advance(text, position) ||
	    (text->at > text->start && isalpha((unsigned char)text->at[-1]) &&
	     isalnum((unsigned char)*text->at))) {
		text->misfits++;
		return 0;
	}
	/* Mappings may come out of order, and the walk does not go back. */
	if (text->position.column != position.column)
		return 0;
	parameters = after_keyword(text->at, "constructor");
	if (parameters && *parameters == '(' && text->class.original_name)
		return add_renamed(text, text->class, parameters);
	return original_name && *original_name ? visit_name(text, original_name) : 0;
}
