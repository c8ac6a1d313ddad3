#include "sym/js_tokens.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define MAX_BLANKS 8
#define MAX_PARAMETERS_LENGTH 512

bool js_is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || (byte & 0x80);
}

const char *js_skip_word(const char *start)
{
	const char *at = start + (*start == '#');

	while (js_is_word_byte(*at) && at - start < MAX_WORD_LENGTH)
		at++;
	return at;
}

const char *js_skip_blanks(const char *at)
{
	for (int count = 0; *at == ' ' && count < MAX_BLANKS; count++)
		at++;
	return at;
}

const char *js_after_keyword(const char *at, const char *keyword)
{
	if (*at != *keyword || !text_starts_with(at, keyword) ||
	    js_is_word_byte(at[strlen(keyword)]))
		return NULL;
	return js_skip_blanks(at + strlen(keyword));
}

const char *js_after_function_keyword(const char *at)
{
	const char *rest = js_after_keyword(js_after_keyword(at, "async") ?: at, "function");

	return rest ? js_skip_blanks(rest + (*rest == '*')) : NULL;
}

/* What follows the bracket that closes the one at `start`, or NULL. */
static const char *skip_brackets(const char *start, char closing)
{
	int depth = 0;

	for (const char *at = start; *at && at - start < MAX_PARAMETERS_LENGTH; at++) {
		depth += (*at == *start) - (*at == closing);
		if (!depth)
			return js_skip_blanks(at + 1);
	}
	return NULL;
}

bool js_is_arrow_function(const char *at)
{
	at = js_after_keyword(at, "async") ?: at;
	if (js_is_word_byte(*at))
		return text_starts_with(js_skip_blanks(js_skip_word(at)), "=>");
	if (*at == '<')
		at = skip_brackets(at, '>');
	at = at && *at == '(' ? skip_brackets(at, ')') : NULL;
	return at && (*at == ':' || text_starts_with(at, "=>"));
}
