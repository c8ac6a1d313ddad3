#include "cli/options.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define HELP_COLUMN 28

struct match {
	const struct cli_option *option;
	void *field;
	const char *attached_value; /* as in -p42 and --pid=42 */
};

int option_flag(void *field, const char *text, struct error *error)
{
	(void)text;
	(void)error;
	*(bool *)field = true;
	return 0;
}

int option_text(void *field, const char *text, struct error *error)
{
	if (!*text)
		return fail(error, -EINVAL, "its value is empty.");
	*(const char **)field = text;
	return 0;
}

int option_duration(void *field, const char *text, struct error *error)
{
	int err = duration_parse(text, false, field, error);

	if (!err && !*(uint64_t *)field)
		return fail(error, -EINVAL,
			    "'%s' is no time at all. Give a duration above zero, as in 30s.", text);
	return err;
}

int option_threshold(void *field, const char *text, struct error *error)
{
	return duration_parse(text, true, field, error);
}

static bool is_spelled(const struct cli_option *option, const char *word,
		       const char **attached_value)
{
	const char *rest;

	if (word[1] != '-') {
		*attached_value = word[2] ? word + 2 : NULL;
		return word[1] == option->letter;
	}
	if (!text_starts_with(word + 2, option->name))
		return false;
	rest = word + 2 + strlen(option->name);
	*attached_value = *rest ? rest + 1 : NULL;
	return !*rest || *rest == '=';
}

/* Unlike getopt_long it takes no abbreviations, which a later option would make ambiguous. */
static struct match find_option(const struct option_group *groups, const char *word, void *settings)
{
	struct match match = { 0 };

	for (const struct option_group *group = groups; group && group->options; group++) {
		for (match.option = group->options; match.option->name; match.option++) {
			match.field = (char *)settings + group->offset + match.option->offset;
			if (is_spelled(match.option, word, &match.attached_value))
				return match;
		}
	}
	return (struct match){ 0 };
}

/* Moves `*argv` past the option's value, where that is a word of its own. */
static int apply_option(const struct option_group *groups, char ***argv, void *settings,
			struct error *error)
{
	const char *word = **argv;
	struct match match = find_option(groups, word, settings);
	int shown = word[1] == '-' ? (int)strcspn(word, "=") : 2;
	const char *value = match.attached_value;

	if (!match.option)
		return fail(error, -EINVAL, "there is no option %s here.", word);
	if (!match.option->argument && value)
		return fail(error, -EINVAL, "%.*s takes no value.", shown, word);
	if (match.option->argument && !value) {
		if (!(*argv)[1])
			return fail(error, -EINVAL, "%s needs a value: %s %s.", word, word,
				    match.option->argument);
		value = *++*argv;
	}
	if (match.option->parse(match.field, value, error))
		return fail(error, -EINVAL, "%.*s: %s", shown, word, error->message);
	return 0;
}

int options_parse(const struct option_group *groups, char **argv, void *settings,
		  struct operands *operands, struct error *error)
{
	size_t count = 0;
	int err = 0;

	while (argv[count])
		count++;
	*operands =
		(struct operands){ .words = calloc(count + 1, sizeof(char *)), .arguments = argv };
	if (!operands->words)
		return fail_no_memory(error);

	for (; *argv && !err && !operands->command; argv++) {
		if (strcmp(*argv, "--") == 0)
			operands->command = argv + 1;
		else if (strcmp(*argv, "-h") == 0 || strcmp(*argv, "--help") == 0)
			err = OPTIONS_WANT_HELP;
		else if (strcmp(*argv, "-v") == 0 || strcmp(*argv, "--verbose") == 0)
			log_set_verbose(true);
		else if ((*argv)[0] == '-' && (*argv)[1])
			err = apply_option(groups, &argv, settings, error);
		else
			operands->words[operands->count++] = *argv;
	}
	return err;
}

void operands_free(struct operands *operands)
{
	free(operands->words);
	operands->words = NULL;
}

void options_print_row(FILE *out, const char *term, const char *meaning)
{
	if (strlen(term) + 4 > HELP_COLUMN)
		fprintf(out, "  %s\n%*s%s\n", term, HELP_COLUMN, "", meaning);
	else
		fprintf(out, "  %-*s%s\n", HELP_COLUMN - 2, term, meaning);
}

void options_print_help(FILE *out, const struct option_group *groups)
{
	for (const struct option_group *group = groups; group && group->options; group++) {
		if (group->title)
			fprintf(out, "\n%s:\n", group->title);
		for (const struct cli_option *option = group->options; option->name; option++) {
			char letter[] = { '-', option->letter, ',', '\0' }, term[128];

			snprintf(term, sizeof(term), "%3s --%s%s%s", option->letter ? letter : "",
				 option->name, option->argument ? " " : "", option->argument ?: "");
			options_print_row(out, term, option->help);
		}
		if (group->print_more_help)
			group->print_more_help(out);
	}
	fputs("\nGeneral:\n", out);
	options_print_row(out, "-v, --verbose", "say what nodeprof and libbpf are doing");
	options_print_row(out, "-h, --help", "show this help");
}
