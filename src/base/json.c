/*
 * jsmn finds the tokens, a few at a time. It does not look at how they follow each other, so each
 * is checked against the grammar here as it becomes a value.
 *
 * Debian's libraries that build a whole document do not fit. Jansson and cJSON refuse a lone
 * surrogate, which V8 writes where it cut a name, and YAJL joins one to the next character. json-c
 * takes twice the memory and over twice the time.
 */
#include "base/json.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define JSMN_STATIC
#include <jsmn.h>

#include "base/macros.h"
#include "base/text.h"
#include "base/vec.h"

#define REPLACEMENT_CHARACTER 0xfffd
/* At each closing bracket jsmn searches back through the tokens that it holds, so it holds few. */
#define TOKENS_AT_ONCE 16
#define NO_CONTAINER UINT32_MAX

enum expected {
	EXPECT_VALUE,
	EXPECT_KEY,
	EXPECT_COLON,
	EXPECT_COMMA, /* or the end of the container, or of the text */
};

struct parser {
	char *text;
	size_t at; /* all before it is valid */
	enum expected expected;
	VEC(struct json) values;
	/* The innermost open one. Until it is closed, its `span` is the one around it. */
	uint32_t container;
	struct error *error;
};

static uint32_t read_hex4(const char *digits)
{
	char copy[5] = { 0 };

	return strtoul(memcpy(copy, digits, 4), NULL, 16);
}

/* `*at` is on the backslash of a \u escape, and is moved past it. */
static uint32_t read_code_escape(const char **at)
{
	uint32_t high = read_hex4(*at + 2), low;

	*at += 6;
	if (high < 0xd800 || high > 0xdfff)
		return high ? high : REPLACEMENT_CHARACTER;
	low = text_starts_with(*at, "\\u") ? read_hex4(*at + 2) : 0;
	if (high > 0xdbff || low < 0xdc00 || low > 0xdfff)
		return REPLACEMENT_CHARACTER;
	*at += 6;
	return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

/* jsmn has checked the escapes. */
static void decode_string(char *start, char *end)
{
	static const char letters[] = "\"/\\bfnrt", meanings[] = "\"/\\\b\f\n\r\t";
	char *out = memchr(start, '\\', end - start);

	*end = '\0';
	if (!out)
		return;
	for (const char *at = out; at < end;) {
		if (*at != '\\') {
			*out++ = *at++;
		} else if (at[1] == 'u') {
			out += utf8_encode(out, read_code_escape(&at));
		} else {
			*out++ = meanings[strchr(letters, at[1]) - letters];
			at += 2;
		}
	}
	*out = '\0';
}

static bool skip_digits(const char **at)
{
	const char *start = *at;

	while (**at >= '0' && **at <= '9')
		++*at;
	return *at > start;
}

static bool is_number(const char *at, const char *end)
{
	at += *at == '-';
	if (!skip_digits(&at) || (*at == '.' && (at++, !skip_digits(&at))))
		return false;
	if (*at == 'e' || *at == 'E') {
		at += at[1] == '+' || at[1] == '-' ? 2 : 1;
		if (!skip_digits(&at))
			return false;
	}
	return at == end;
}

static bool is_word(const char *start, const char *end, const char *word)
{
	return (size_t)(end - start) == strlen(word) && text_starts_with(start, word);
}

static enum json_type primitive_type(const char *start, const char *end)
{
	if (is_number(start, end))
		return JSON_NUMBER;
	if (is_word(start, end, "true") || is_word(start, end, "false"))
		return JSON_BOOLEAN;
	return is_word(start, end, "null") ? JSON_NULL : JSON_MISSING;
}

static int not_valid(const struct parser *parser)
{
	return fail(parser->error, -EINVAL, "the JSON is not valid at byte %zu", parser->at);
}

static int too_many_values(const struct parser *parser)
{
	return fail(parser->error, -EFBIG, "it has more than %d JSON values, the limit",
		    MAX_JSON_VALUES);
}

/* jsmn has matched the brackets. */
static bool take_punctuation(struct parser *parser, char mark)
{
	uint32_t index = parser->container;
	struct json *container;

	if (index == NO_CONTAINER)
		return false;
	container = &parser->values.items[index];
	if (mark == ':' && parser->expected == EXPECT_COLON) {
		parser->expected = EXPECT_VALUE;
	} else if (mark == ',' && parser->expected == EXPECT_COMMA) {
		parser->expected = container->type == JSON_OBJECT ? EXPECT_KEY : EXPECT_VALUE;
	} else if ((mark == ']' || mark == '}') &&
		   (parser->expected == EXPECT_COMMA || index + 1 == parser->values.count)) {
		parser->expected = EXPECT_COMMA;
		parser->container = container->span;
		container->span = parser->values.count - index;
	} else {
		return false;
	}
	return true;
}

/* Takes what lies between two tokens. */
static bool advance_to(struct parser *parser, size_t end)
{
	for (; parser->at < end; parser->at++) {
		char mark = parser->text[parser->at];

		if (mark != ' ' && mark != '\n' && mark != '\r' && mark != '\t' &&
		    !take_punctuation(parser, mark))
			return false;
	}
	return true;
}

static int take_token(struct parser *parser, const jsmntok_t *token)
{
	bool is_string = token->type == JSMN_STRING;
	char *start = parser->text + token->start;
	struct json value = { .text = start, .span = 1 };

	if (!advance_to(parser, token->start - is_string) ||
	    !(parser->expected == EXPECT_VALUE || (parser->expected == EXPECT_KEY && is_string)))
		return not_valid(parser);
	parser->expected = parser->expected == EXPECT_KEY ? EXPECT_COLON : EXPECT_COMMA;
	if (is_string) {
		value.type = JSON_STRING;
		decode_string(start, parser->text + token->end);
		parser->at = token->end + 1;
	} else if (token->type == JSMN_PRIMITIVE) {
		value.type = primitive_type(start, parser->text + token->end);
		if (value.type == JSON_MISSING)
			return not_valid(parser);
		parser->at = token->end;
	} else {
		value.type = token->type == JSMN_OBJECT ? JSON_OBJECT : JSON_ARRAY;
		value.span = parser->container;
		parser->container = parser->values.count;
		parser->expected = token->type == JSMN_OBJECT ? EXPECT_KEY : EXPECT_VALUE;
		parser->at++;
	}
	if (parser->values.count == MAX_JSON_VALUES) /* in a text that jsmn could not count */
		return too_many_values(parser);
	return vec_push(&parser->values, value) ? 0
						: fail(parser->error, -ENOMEM, "memory ran out");
}

/* Leaves jsmn only the containers that are still open. The first `old` tokens were so before. */
static void forget_closed_tokens(jsmn_parser *tokenizer, jsmntok_t *tokens, unsigned old)
{
	unsigned kept = old;

	while (kept && tokens[kept - 1].end >= 0)
		kept--;
	for (unsigned i = old; i < tokenizer->toknext; i++)
		if (tokens[i].end < 0)
			tokens[kept++] = tokens[i];
	tokenizer->toknext = kept;
	tokenizer->toksuper = -1;
}

/* Known before any takes memory. Only a huge text can have so many, since each takes a byte. */
static bool has_too_many_values(const char *text, size_t size)
{
	jsmn_parser counter;

	jsmn_init(&counter);
	return size > MAX_JSON_VALUES &&
	       jsmn_parse(&counter, text, size, NULL, 0) > MAX_JSON_VALUES;
}

static int take_tokens(struct parser *parser, size_t size)
{
	jsmntok_t tokens[MAX_JSON_DEPTH + 1];
	jsmn_parser tokenizer;
	int status, err = 0;

	if (has_too_many_values(parser->text, size))
		return too_many_values(parser);
	jsmn_init(&tokenizer);
	do {
		unsigned depth = tokenizer.toknext;

		if (depth > MAX_JSON_DEPTH)
			return fail(parser->error, -EINVAL,
				    "the JSON is nested deeper than %d, the limit, at byte %zu",
				    MAX_JSON_DEPTH, parser->at);
		/* With no room left for a token it stops, and goes on from there the next time. */
		status = jsmn_parse(&tokenizer, parser->text, size, tokens,
				    MIN(depth + TOKENS_AT_ONCE, ARRAY_SIZE(tokens)));
		if (status == JSMN_ERROR_PART)
			break;
		for (unsigned i = depth; i < tokenizer.toknext && !err; i++)
			err = take_token(parser, &tokens[i]);
		forget_closed_tokens(&tokenizer, tokens, depth);
	} while (status == JSMN_ERROR_NOMEM && !err);

	if (err)
		return err;
	if (status == JSMN_ERROR_PART || (status >= 0 && !parser->values.count))
		return fail(parser->error, -EINVAL, "the JSON is cut short at byte %zu", size);
	return advance_to(parser, tokenizer.pos) && parser->at == size ? 0 : not_valid(parser);
}

int json_parse(char *text, size_t size, struct json **document, struct error *error)
{
	struct parser parser = { .text = text, .container = NO_CONTAINER, .error = error };
	int err = size > INT_MAX ? fail(error, -EFBIG, "the JSON is larger than 2 GB, the limit")
				 : take_tokens(&parser, size);

	if (err)
		vec_free(&parser.values);
	*document = parser.values.items;
	return err;
}

const struct json *json_next(const struct json *container, const struct json *previous)
{
	const struct json *next;

	if (!container)
		return NULL;
	if (previous && container->type == JSON_OBJECT)
		previous++;
	next = previous ? previous + previous->span : container + 1;
	return next < container + container->span ? next : NULL;
}

const struct json *json_get(const struct json *object, const char *key)
{
	if (json_type(object) != JSON_OBJECT)
		return NULL;
	for (const struct json *name = NULL; (name = json_next(object, name));)
		if (*name->text == *key && strcmp(name->text, key) == 0)
			return name + 1;
	return NULL;
}

size_t json_count(const struct json *array)
{
	size_t count = 0;

	json_for_each(item, array)
		count++;
	return count;
}

const char *json_string(const struct json *value)
{
	return json_type(value) == JSON_STRING ? value->text : NULL;
}

double json_double(const struct json *value, double otherwise)
{
	double number = json_type(value) == JSON_NUMBER ? strtod(value->text, NULL) : NAN;

	return isfinite(number) ? number : otherwise;
}

int64_t json_int(const struct json *value, int64_t otherwise)
{
	int64_t number;
	double real;
	char *end;

	if (json_type(value) != JSON_NUMBER)
		return otherwise;
	errno = 0;
	number = strtoll(value->text, &end, 10);
	if (*end != '.' && tolower(*end) != 'e')
		return errno ? otherwise : number;
	real = strtod(value->text, NULL);
	return real == floor(real) && fabs(real) < 0x1p63 ? (int64_t)real : otherwise;
}

bool json_is_true(const struct json *value)
{
	return json_type(value) == JSON_BOOLEAN && value->text[0] == 't';
}
