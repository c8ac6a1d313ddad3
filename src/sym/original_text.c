#include "sym/original_text.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

/* From "const" to the value, with any type between. */
#define MAX_DECLARATION_LENGTH 256

void original_text_free(struct original_text *original)
{
	vec_free(&original->line_starts);
}

static int index_lines(struct original_text *original)
{
	const char *at = original->text;
	unsigned char all_bits = 0;
	bool has_memory = vec_push(&original->line_starts, 0);

	for (; *at && has_memory; at++) {
		all_bits |= *at;
		if (*at == '\n')
			has_memory = vec_push(&original->line_starts, at + 1 - original->text);
	}
	original->is_ascii = all_bits < 0x80;
	return has_memory && vec_push(&original->line_starts, at - original->text) ? 0 : -ENOMEM;
}

/* NULL where the line has no such column. */
static const char *find_column(const struct original_text *original, const char *line,
			       const char *end, uint32_t column)
{
	uint32_t reached = 1, c;

	if (original->is_ascii)
		return column <= end - line ? line + column - 1 : NULL;
	while (line < end && reached < MIN(column, MAX_WALKED_COLUMN)) {
		size_t length = utf8_decode(line, &c);

		reached += length == 4 ? 2 : 1;
		line += length ?: 1;
	}
	return line < end && reached == column ? line : NULL;
}

/* Whether only "=", or a type and "=", lies between a variable's name and `value`. */
static bool is_assigned(const char *after_name, const char *value)
{
	const char *at = js_skip_blanks(after_name);

	if (*at == ':')
		while (at < value && (*at != '=' || at[1] == '>'))
			at++;
	return *at == '=' && js_skip_blanks(at + 1) == value;
}

/* The NAME of "const NAME = value", or NULL. */
static const char *variable_holding(const char *line, const char *value)
{
	for (const char *at = value; at > line && value - at < MAX_DECLARATION_LENGTH;) {
		const char *name;

		at--;
		name = js_after_keyword(at, "const") ?: js_after_keyword(at, "let") ?: js_after_keyword(at, "var");
		if (name && (at == line || !js_is_word_byte(at[-1])))
			return is_assigned(js_skip_word(name), value) ? name : NULL;
	}
	return NULL;
}

static const char *skip_blank_before(const char *line, const char *at)
{
	return at - (at > line && at[-1] == ' ');
}

/* "A.prototype.b = value" gives "A.b", as V8 names it. */
static bool name_after_member(const char *line, const char *value, char name[MAX_WORD_LENGTH + 1])
{
	const char *end = skip_blank_before(line, value), *start;
	char *prototype;

	if (end == line || end[-1] != '=')
		return false;
	start = end = skip_blank_before(line, end - 1);
	while (start > line && end - start < MAX_WORD_LENGTH &&
	       (js_is_word_byte(start[-1]) || start[-1] == '.'))
		start--;
	memcpy(name, start, end - start);
	name[end - start] = '\0';
	if ((prototype = strstr(name, ".prototype.")))
		memmove(prototype, prototype + strlen(".prototype"),
			strlen(prototype + strlen(".prototype")) + 1);
	return *name != '.' && strchr(name, '.') && !js_after_keyword(name, "this");
}

static bool follows_function_keyword(const char *line, const char *at)
{
	for (size_t back = strlen("function "); back <= strlen("function * "); back++)
		if (back <= (size_t)(at - line) && js_after_function_keyword(at - back) == at)
			return true;
	return false;
}

static bool is_own_name(const char *word)
{
	return word && js_is_word_byte(*word) && !js_after_keyword(word, "extends") &&
	       !js_after_keyword(word, "implements");
}

static void read_definition(const char *line, const char *start, struct definition *definition)
{
	const char *at = js_after_keyword(start, "export") ?: start, *name;
	enum definition_kind kind = DEFINES_FUNCTION;

	at = js_after_keyword(at, "default") ?: at;
	if ((name = js_after_keyword(at, "class")))
		kind = DEFINES_CLASS;
	else if (follows_function_keyword(line, start))
		name = start;
	else if (js_is_arrow_function(at))
		kind = DEFINES_ARROW_FUNCTION;
	else if (!(name = js_after_function_keyword(at)))
		return;

	if (is_own_name(name) || is_own_name(name = variable_holding(line, start)))
		memcpy(definition->name, name, js_skip_word(name) - name);
	else if (!name_after_member(line, start, definition->name))
		return;
	definition->kind = kind;
}

int original_text_at(struct original_text *original, struct source_position position,
		     const char **at)
{
	const uint32_t *starts;

	*at = NULL;
	if (!original->text)
		return 0;
	if (!original->line_starts.count && index_lines(original))
		return -ENOMEM;
	starts = original->line_starts.items;
	if (position.line < original->line_starts.count)
		*at = find_column(original, original->text + starts[position.line - 1],
				  original->text + starts[position.line], position.column);
	return 0;
}

int original_text_definition(struct original_text *original, struct source_position position,
			     struct definition *definition)
{
	const char *start;
	int err = original_text_at(original, position, &start);

	*definition = (struct definition){ DEFINES_NOTHING };
	if (start)
		read_definition(original->text + original->line_starts.items[position.line - 1],
				start, definition);
	return err;
}

/* Whether "function", "const" or the like at `at` declares `name`. */
static bool declares(const char *at, const char *name)
{
	const char *declared = js_after_function_keyword(at) ?: js_after_keyword(at, "const") ?: js_after_keyword(at, "let");

	return declared && js_after_keyword(declared, name);
}

uint32_t original_text_head_line(const struct original_text *original, const char *inside,
				 uint32_t line, const char *name)
{
	for (const char *at = inside; inside - at < MAX_DECLARATION_LENGTH; at--) {
		if (declares(at, name))
			return line;
		if (at == original->text || at[-1] == '}' || at[-1] == ';')
			break;
		line -= at[-1] == '\n';
	}
	return 0;
}
