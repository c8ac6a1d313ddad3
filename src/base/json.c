/*
 * jsmn finds the tokens. It lets much through that is not JSON, and takes quadratic time without
 * parent links or on deep nesting, so one pass before it bounds the depth, and one after it checks
 * what lies between the tokens.
 */
#include "base/json.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define JSMN_STATIC
#define JSMN_PARENT_LINKS
#include <jsmn.h>

#include "base/text.h"

#define WHITESPACE " \t\r\n"
#define DIGITS "0123456789"
#define REPLACEMENT_CHARACTER 0xfffd

struct parser {
	char *text;
	size_t at;
	const jsmntok_t *tokens;
	struct json *values;
	size_t count, next;
};

/* From an opening quote to just past the closing one. */
static const char *skip_string(const char *at)
{
	for (at++; *(at += strcspn(at, "\"\\")) == '\\';)
		at += at[1] ? 2 : 1;
	return *at ? at + 1 : at;
}

static int count_tokens(const char *text, size_t *count, struct error *error)
{
	int depth = 0;

	*count = 0;
	for (const char *at = text; *(at += strspn(at, WHITESPACE ",:"));) {
		if (*at == ']' || *at == '}') {
			depth -= depth > 0;
			at++;
			continue;
		}
		if (++*count > MAX_JSON_VALUES)
			return fail(error, -EFBIG, "it has more than %d JSON values, the limit",
				    MAX_JSON_VALUES);
		if (*at == '"')
			at = skip_string(at);
		else if (*at != '[' && *at != '{')
			at += strcspn(at, WHITESPACE ",:]}");
		else if (at++, ++depth > MAX_JSON_DEPTH)
			return fail(error, -EINVAL,
				    "the JSON is nested deeper than %d, the limit, at byte %td",
				    MAX_JSON_DEPTH, at - text);
	}
	return 0;
}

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
	size_t count = strspn(*at, DIGITS);

	*at += count;
	return count;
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

static char peek(struct parser *parser)
{
	parser->at += strspn(parser->text + parser->at, WHITESPACE);
	return parser->text[parser->at];
}

static bool accept(struct parser *parser, char punctuation)
{
	bool found = peek(parser) == punctuation;

	parser->at += found;
	return found;
}

static bool take_value(struct parser *parser);

static bool take_members(struct parser *parser, char closer)
{
	parser->at++;
	if (accept(parser, closer))
		return true;
	do {
		if (closer == '}' &&
		    (peek(parser) != '"' || !take_value(parser) || !accept(parser, ':')))
			return false;
		if (!take_value(parser))
			return false;
	} while (accept(parser, ','));
	return accept(parser, closer);
}

static bool take_value(struct parser *parser)
{
	const jsmntok_t *token = &parser->tokens[parser->next];
	struct json *value = &parser->values[parser->next];
	bool is_string = peek(parser) == '"';

	if (parser->next == parser->count || (size_t)token->start != parser->at + is_string)
		return false;
	parser->next++;
	value->text = parser->text + token->start;
	if (token->type == JSMN_OBJECT || token->type == JSMN_ARRAY) {
		value->type = token->type == JSMN_OBJECT ? JSON_OBJECT : JSON_ARRAY;
		if (!take_members(parser, token->type == JSMN_OBJECT ? '}' : ']'))
			return false;
	} else if (is_string) {
		value->type = JSON_STRING;
		decode_string(parser->text + token->start, parser->text + token->end);
	} else if (!(value->type = primitive_type(value->text, parser->text + token->end))) {
		return false;
	}
	parser->at = token->end + is_string;
	value->span = &parser->values[parser->next] - value;
	return true;
}

static int parse_tokens(struct parser *parser, jsmntok_t *tokens, size_t size, struct error *error)
{
	jsmn_parser tokenizer;
	int count;

	jsmn_init(&tokenizer);
	count = jsmn_parse(&tokenizer, parser->text, size, tokens, parser->count);
	if (count == JSMN_ERROR_PART || count == 0)
		return fail(error, -EINVAL, "the JSON is cut short at byte %zu",
			    strlen(parser->text));
	parser->tokens = tokens;
	parser->count = count;
	if (count < 0)
		parser->at = tokenizer.pos;
	else if (take_value(parser) && !peek(parser) && parser->at == size)
		return 0;
	return fail(error, -EINVAL, "the JSON is not valid at byte %zu", parser->at);
}

int json_parse(char *text, size_t size, struct json **document, struct error *error)
{
	struct parser parser = { .text = text };
	jsmntok_t *tokens;
	int err;

	*document = NULL;
	if (size > INT_MAX)
		return fail(error, -EFBIG, "the JSON is larger than 2 GB, the limit");
	err = count_tokens(text, &parser.count, error);
	if (err)
		return err;
	tokens = calloc(parser.count + 1, sizeof(*tokens));
	parser.values = calloc(parser.count + 1, sizeof(*parser.values));
	err = tokens && parser.values ? parse_tokens(&parser, tokens, size, error)
				      : fail(error, -ENOMEM, "memory ran out");
	free(tokens);
	if (err)
		free(parser.values);
	else
		*document = parser.values;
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
		if (strcmp(name->text, key) == 0)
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
