#include "service/config.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define SECTION "nodeprof"
#define MAX_KEY 64
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct reading {
	const struct config_parser *parser;
	const char *rest;
	int line;
	int err; /* of the first mistake, which ends the reading */
	struct error *error;
};

static const char *skip_blanks(const char *text)
{
	for (;;) {
		text += strspn(text, " \t");
		if (!text_starts_with(text, NO_BREAK_SPACE))
			return text;
		text += strlen(NO_BREAK_SPACE);
	}
}

/*
 * Hands inih one line, whatever its ending, and without its indentation, which inih would take
 * for the continuation of a value. A comment may be of any length.
 */
static char *next_line(char *out, int size, void *context)
{
	struct reading *reading = context;
	const char *start = skip_blanks(reading->rest);
	size_t length = strcspn(start, "\r\n");
	const char *end = start + length;

	if (reading->err || !*reading->rest)
		return NULL;
	reading->line++;
	reading->rest = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
	if (*start == '#' || *start == ';')
		length = 0;
	if (length + 2 > (size_t)size) {
		reading->err = fail(
			reading->error, -E2BIG,
			"the line is over the limit of %d bytes. A list may be split by giving its key again.",
			size - 2);
		return NULL;
	}
	snprintf(out, size, "%.*s\n", (int)length, start);
	return out;
}

/* Without a comment after it, or the quotes around it. */
static uint32_t intern_value(struct strings *texts, const char *value)
{
	const char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
	size_t length = 0;

	if (closing && strchr("#;", *skip_blanks(closing + 1)))
		return strings_intern_n(texts, value + 1, closing - value - 1);
	for (const char *at = value; *at; at++) {
		const char *word = skip_blanks(at);

		if (!*word || (*word == '#' && (word > at || at == value)))
			break;
		length = at - value + 1;
	}
	return strings_intern_n(texts, value, length);
}

static int set(const struct config_parser *parser, const char *section, const char *name,
	       const char *value, struct error *error)
{
	uint32_t id = intern_value(parser->texts, skip_blanks(value));
	char key[MAX_KEY];

	if (*section && strcasecmp(section, SECTION) != 0)
		return fail(error, -EINVAL,
			    "'%s' is under [%s], but the only section is [" SECTION "].", name,
			    section);
	if (id == STRING_FAILED)
		return fail_no_memory(error);
	text_copy(key, sizeof(key), name + strspn(name, "-"));
	for (char *letter = key; *letter; letter++)
		*letter = *letter == '_' ? '-' : tolower((unsigned char)*letter);
	return parser->set(parser->context, key, strings_text(parser->texts, id), error);
}

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
	struct reading *reading = context;

	reading->err = set(reading->parser, section, name, value ?: "", reading->error);
	return !reading->err;
}

int config_parse(const struct config_parser *parser, const char *text, size_t size,
		 struct error *error)
{
	struct reading reading = { .parser = parser, .rest = text, .error = error };
	int first_bad_line;

	if (memchr(text, '\0', size))
		return fail(error, -EINVAL,
			    "%s:1: the file has NUL bytes, as UTF-16 does. Save it as UTF-8.",
			    parser->path);
	while (text_starts_with(reading.rest, BYTE_ORDER_MARK))
		reading.rest += strlen(BYTE_ORDER_MARK);

	first_bad_line = ini_parse_stream(next_line, &reading, on_setting, &reading);
	if (first_bad_line < 0)
		return fail_no_memory(error);
	if (first_bad_line && (!reading.err || first_bad_line < reading.line))
		return fail(
			error, -EINVAL,
			"%s:%d: this is not a setting. Write KEY = VALUE, or start a comment with #.",
			parser->path, first_bad_line);
	if (reading.err)
		return fail(error, reading.err, "%s:%d: %s", parser->path, reading.line,
			    error->message);
	return 0;
}

int config_parse_flag(const char *value, bool *flag, struct error *error)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	array_for_each(word, words) {
		if (strcasecmp(value, *word) == 0) {
			*flag = (word - words) % 2;
			return 0;
		}
	}
	return fail(error, -EINVAL, "'%s' is neither yes nor no.", value);
}
