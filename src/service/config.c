#include "service/config.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "format/input.h"

#define SECTION "nodeprof"

/* Without a comment after it, or the quotes around it. */
static char *cut_value(char *text)
{
	char *value = input_skip_blanks(text);
	char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;

	if (closing && strchr("#;", *input_skip_blanks(closing + 1))) {
		*closing = '\0';
		return value + 1;
	}
	/* Inside a word, as in /a#b, these marks start no comment. */
	for (char *at = text, *word; *at; at = word > at ? word : at + 1) {
		word = input_skip_blanks(at);
		if ((*word == '#' && (word > at || at == text)) || (*word == ';' && word > at))
			*word = '\0';
	}
	return input_trim(value);
}

static char *normal_key(char *name)
{
	char *key = input_trim(name + strspn(name, "-"));

	for (char *letter = key; *letter; letter++)
		*letter = *letter == '_' ? '-' : tolower((unsigned char)*letter);
	return key;
}

static int parse_line(const struct config_parser *parser, char *line, const char **section,
		      struct error *error)
{
	char *end = strpbrk(line, *line == '[' ? "]" : "=:");
	uint32_t value;

	if (*line == '#' || *line == ';')
		return 0;
	if (!end)
		return fail(error, -EINVAL,
			    "this is not a setting. Write KEY = VALUE, or start a comment with #.");
	*end = '\0';
	if (*line == '[') {
		*section = input_trim(line + 1);
		return 0;
	}
	if (**section && strcasecmp(*section, SECTION) != 0)
		return fail(error, -EINVAL,
			    "'%s' is under [%s], but the only section is [" SECTION "].",
			    input_trim(line), *section);
	value = strings_intern(parser->texts, cut_value(end + 1));
	if (value == STRING_FAILED)
		return fail_no_memory(error);
	return parser->set(parser->context, normal_key(line), strings_text(parser->texts, value),
			   error);
}

static int parse_file(const struct config_parser *parser, struct input *file, struct error *error)
{
	const char *section = "";
	int err = text_decode(&file->bytes, &file->size);

	if (err == -ENOMEM)
		return fail_no_memory(error);
	if (err || strlen(file->bytes) != file->size)
		return fail(error, -EINVAL, "%s:1: the file is not text. Save it as UTF-8.",
			    parser->path);
	for (char *line; (line = input_next_line(file));) {
		err = parse_line(parser, line, &section, error);
		if (err)
			return fail(error, err, "%s:%zu: %s", parser->path, file->line_number,
				    error->message);
	}
	return 0;
}

int config_parse(const struct config_parser *parser, const char *text, size_t size,
		 struct error *error)
{
	struct input file = { .bytes = calloc(1, size + 1), .size = size };
	int err;

	if (!file.bytes)
		return fail_no_memory(error);
	memcpy(file.bytes, text, size);
	err = parse_file(parser, &file, error);
	free(file.bytes);
	return err;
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
