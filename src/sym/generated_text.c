#include "sym/generated_text.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/text.h"
#include "sym/js_tokens.h"

/*
 * The right map can have positions inside words: Next's have up to 3%, and up to 20% in a stretch.
 * In the map of another build, from the first change on, about 40% are.
 */
#define OUTSIDE_TEXT_ALLOWED_PERCENT 2
#define INSIDE_WORDS_ALLOWED_PERCENT 10
#define INSIDE_WORDS_ALWAYS_ALLOWED 2
#define STRETCH_LENGTH 512
#define MISFITS_IN_STRETCH_ALLOWED_PERCENT 30

#define MOVED_FUNCTION_LOOKS 3

/* Invalid UTF-8 decodes to one replacement character a byte. */
static size_t next_character(const char *at, uint32_t *c)
{
	size_t length;

	*c = (unsigned char)*at;
	if (*c < 0x80)
		return 1;
	length = utf8_decode(at, c);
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

/* For V8 a function starts at its parameters, and an arrow function or a class at its beginning. */
static const char *start_of_function_value(const char *value)
{
	const char *rest = js_after_function_keyword(value);

	if (rest)
		return rest;
	if (js_after_keyword(value, "async") || *value == '(' || js_after_keyword(value, "class") ||
	    js_is_arrow_function(value))
		return value;
	return NULL;
}

/* NULL when memory ran out. */
static const char *keep_name(struct generated_text *text, const char *name)
{
	uint32_t id = strings_intern_n(&text->map->strings, name, MAX_WORD_LENGTH);

	return id == STRING_FAILED ? NULL : strings_text(&text->map->strings, id);
}

/* `start` is on the line of `text->at`, and only ASCII lies between where it is before it. */
static struct source_position position_of(const struct generated_text *text, const char *start)
{
	struct source_position position = text->position;
	uint32_t c;

	if (start < text->at)
		position.column -= text->at - start;
	for (const char *at = text->at; at < start; position.column += code_units(c))
		at += next_character(at, &c);
	return position;
}

static int add_renamed(struct generated_text *text, struct renamed_function function,
		       struct source_position start)
{
	struct renamed_function *entry;

	function.key.start = start;
	function.original_name = keep_name(text, function.original_name);
	entry = function.original_name ? table_get(&text->map->renamed, &function.key) : NULL;
	if (entry)
		*entry = function;
	return entry ? 0 : -ENOMEM;
}

static bool follows_class_keyword(const char *start, const char *word)
{
	ptrdiff_t length = strlen("class ");

	return word - start >= length && text_starts_with(word - length, "class ") &&
	       !js_after_keyword(word, "extends");
}

/* The keyword, where the word at `text->at` is the name in "class NAME". */
static const char *class_keyword_before(const struct generated_text *text)
{
	return follows_class_keyword(text->start, text->at) ? text->at - strlen("class ") : NULL;
}

static int visit_name(struct generated_text *text, const char *word, const char *original_name)
{
	const char *end = js_skip_word(word), *next = js_skip_blanks(end);
	const char *start = class_keyword_before(text), *outer_name = text->class.original_name;
	size_t length = end - word;
	struct renamed_function function = { .key.name_hash = hash_bytes(word, length),
					     .original_name = original_name };

	/* A bundler writes "Foo = class _Foo". */
	if (start && outer_name && *original_name == '_' &&
	    strcmp(original_name + 1, outer_name) == 0)
		function.original_name = outer_name;
	if (!start && *next == '(')
		start = next;
	else if (!start && (*next == '=' || *next == ':'))
		start = start_of_function_value(js_skip_blanks(next + 1));
	if (!start)
		return 0;
	if (js_after_keyword(start, "class"))
		text->class = function;
	if (strncmp(function.original_name, end - length, length) == 0 &&
	    !function.original_name[length])
		return 0;
	return add_renamed(text, function, position_of(text, start));
}

/* Such a class has no name for V8 either, since nothing is assigned it. */
static bool is_nameless_class(const struct generated_text *text)
{
	const char *rest = js_after_keyword(text->at, "class"), *before = text->at;

	if (before > text->start && before[-1] == ' ')
		before--;
	return rest && (*rest == '{' || js_after_keyword(rest, "extends")) &&
	       (before == text->start || (before[-1] != '=' && before[-1] != ':'));
}

/*
 * Where V8 says that the function at `text->at` starts, or NULL where there is none. Minifiers also
 * map a function's start to a parenthesis around it, and the name that they dropped to just inside
 * its own.
 */
static const char *find_function(const struct generated_text *text, bool *is_arrow)
{
	ptrdiff_t length = strlen("function(");
	const char *at = text->at, *name;

	*is_arrow = js_is_arrow_function(at);
	if (!*is_arrow && *at == '(')
		*is_arrow = js_is_arrow_function(++at);
	if (*is_arrow)
		return at;
	if ((name = js_after_function_keyword(at)))
		return js_skip_blanks(js_skip_word(name));
	if (text->at - text->start >= length && text_starts_with(text->at - length, "function("))
		return text->at - 1;
	return NULL;
}

/* Copies the word that `mapping` leads to. Returns what follows it, or NULL where there is none. */
static const char *original_word(const struct source_mapping *mapping,
				 char word[MAX_WORD_LENGTH + 1])
{
	const char *at, *end;

	if (original_text_at(mapping->original_text, mapping->original, &at) || !at)
		return NULL;
	end = js_skip_word(at);
	text_copy(word, end - at + 1, at);
	return end > at ? end : NULL;
}

/*
 * SWC's maps have no names for private members, and put their positions after the "#". Some of
 * Turbopack's have none for classes.
 */
static int visit_unlisted_name(struct generated_text *text, const struct source_mapping *mapping)
{
	const char *word = text->at - (text->at > text->start && text->at[-1] == '#'), *rest;
	bool is_private = *word == '#';
	char name[MAX_WORD_LENGTH + 1];

	if ((!is_private && (mapping->name || !class_keyword_before(text))) ||
	    !(rest = original_word(mapping, name)))
		return 0;
	rest -= strlen(name);
	if (is_private ? *name != '#' : !follows_class_keyword(mapping->original_text->text, rest))
		return 0;
	rest = keep_name(text, name);
	return rest ? visit_name(text, word, rest) : -ENOMEM;
}

/* A function that was moved to its only call may have its start mapped to that call alone. */
static void suspect_moved(struct generated_text *text, const struct source_mapping *mapping,
			  const char *start)
{
	char name[MAX_WORD_LENGTH + 1];
	const char *rest = original_word(mapping, name);

	if (!rest || *rest != '(')
		return;
	text->moved = (struct moved_function){ position_of(text, start), MOVED_FUNCTION_LOOKS };
	memcpy(text->moved.name, name, sizeof(name));
}

/* It was, if one of the next mappings leads to the head of a function of the name that is called.
 */
static int confirm_moved(struct generated_text *text, const struct source_mapping *mapping)
{
	struct renamed_function function = { .key.name_hash = ANY_NAME,
					     text->moved.name,
					     { .source = mapping->segment.source } };
	const char *inside;

	text->moved.looks_left--;
	if (original_text_at(mapping->original_text, mapping->original, &inside))
		return -ENOMEM;
	if (inside)
		function.definition.line = original_text_head_line(
			mapping->original_text, inside, mapping->original.line, text->moved.name);
	if (!function.definition.line)
		return 0;
	text->moved.looks_left = 0;
	return add_renamed(text, function, text->moved.start);
}

/* Where a function or a nameless class starts, takes its name from the original text. */
static int visit_definition(struct generated_text *text, const struct source_mapping *mapping)
{
	struct renamed_function function = { .key.name_hash = ANY_NAME,
					     .definition = mapping->segment };
	bool is_class = is_nameless_class(text), is_arrow = false;
	const char *start = text->at;
	struct definition definition;

	if (!is_class && !(start = find_function(text, &is_arrow)))
		return 0;
	if (++text->functions > MAX_SOURCE_MAP_FUNCTIONS)
		return -EFBIG;
	if (original_text_definition(mapping->original_text, mapping->original, &definition))
		return -ENOMEM;
	if (definition.kind)
		text->moved.looks_left = 0;
	else if (!is_class)
		suspect_moved(text, mapping, start);
	/* A bundler's own arrow function may be mapped to the function that it wraps or exports. */
	if (!definition.kind || is_class != (definition.kind == DEFINES_CLASS) ||
	    (is_arrow && definition.kind == DEFINES_FUNCTION))
		return 0;
	function.original_name = keep_name(text, definition.name);
	if (!function.original_name)
		return -ENOMEM;
	if (is_class) {
		function.key.name_hash = hash_bytes("", 0);
		text->class = function;
	}
	return add_renamed(text, function, position_of(text, start));
}

/* Walks to the mapping, and counts how it fits. */
static bool fits(struct generated_text *text, struct source_position position)
{
	bool is_outside = !advance(text, position);
	bool is_in_word = !is_outside && text->at > text->start &&
			  isalpha((unsigned char)text->at[-1]) && isalnum((unsigned char)*text->at);

	if (text->mappings++ % STRETCH_LENGTH == 0)
		text->misfits_in_stretch = 0;
	text->outside_text += is_outside;
	text->inside_words += is_in_word;
	text->misfits_in_stretch += is_outside || is_in_word;
	text->has_misfit_stretch |= text->misfits_in_stretch * 100 >
				    STRETCH_LENGTH * MISFITS_IN_STRETCH_ALLOWED_PERCENT;
	return !is_outside && !is_in_word;
}

int generated_text_visit(struct generated_text *text, const struct source_mapping *mapping)
{
	const char *parameters;
	int err = 0;

	/* Mappings may come out of order, and the walk does not go back. */
	if (!fits(text, mapping->generated) || text->position.column != mapping->generated.column)
		return 0;
	/* After a field, Turbopack maps a constructor from the semicolon before it. */
	parameters = js_after_keyword(text->at + (*text->at == ';'), "constructor");
	if (parameters && *parameters == '(' && text->class.original_name)
		return add_renamed(text, text->class, position_of(text, parameters));
	if (mapping->original_text->text && mapping->segment.source) {
		if (text->moved.looks_left)
			err = confirm_moved(text, mapping);
		err = err ?: visit_definition(text, mapping) ?: visit_unlisted_name(text, mapping);
	}
	return err || !mapping->name || !*mapping->name ? err
							: visit_name(text, text->at, mapping->name);
}

bool generated_text_is_other(const struct generated_text *text)
{
	return text->has_misfit_stretch ||
	       text->outside_text * 100 > text->mappings * OUTSIDE_TEXT_ALLOWED_PERCENT ||
	       (text->inside_words > INSIDE_WORDS_ALWAYS_ALLOWED &&
		text->inside_words * 100 > text->mappings * INSIDE_WORDS_ALLOWED_PERCENT);
}
