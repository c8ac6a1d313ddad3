#include "target/command_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_COMMAND_LINE (8 * MIB)

/* A title such as pm2's "node /srv/app.js" is one word. This makes it the two that it stands for.
 */
static void split_title(struct command_line *line)
{
	char *script;

	if (!line->words || !text_starts_with(line->words, "node /"))
		return;
	script = line->words + strlen("node ");
	script[-1] = '\0';
	script[strcspn(script, " ")] = '\0';
	line->size = script + strlen(script) - line->words;
}

int command_line_read(const struct target *target, struct command_line *line)
{
	int err;

	*line = (struct command_line){ 0 };
	err = target_read_file(target, ACCESS_PROC_FILE, "cmdline", MAX_COMMAND_LINE, &line->words,
			       &line->size);
	split_title(line);
	return err;
}

int command_line_read_public(pid_t pid, struct command_line *line)
{
	char path[32];
	int err;

	*line = (struct command_line){ 0 };
	snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);
	err = file_read_path(path, MAX_COMMAND_LINE, &line->words, &line->size);
	split_title(line);
	return err;
}

void command_line_free(struct command_line *line)
{
	free(line->words);
	*line = (struct command_line){ 0 };
}

static const char *next_word(const struct command_line *line, const char *word)
{
	if (!word)
		return NULL;
	word += strlen(word) + 1;
	return word < line->words + line->size ? word : NULL;
}

const char *command_line_option(const struct command_line *line, const char *name)
{
	for (const char *word = line->words; (word = next_word(line, word));)
		if (text_starts_with(word, name) && word[strlen(name)] == '=')
			return word + strlen(name) + 1;
	return NULL;
}

static bool is_one_of(const char *word, const char *const *names)
{
	while (*names && strcmp(word, *names) != 0)
		names++;
	return *names;
}

const char *command_line_script(const struct command_line *line)
{
	static const char *const run_no_script[] = { "-e",  "--eval", "-p", "--print",
						     "-pe", "-",      "",   NULL };
	static const char *const take_a_value[] = {
		"-r",
		"--require",
		"--import",
		"--loader",
		"--experimental-loader",
		"-C",
		"--conditions",
		"--env-file",
		"--title",
		"--input-type",
		"--inspect-port",
		"--watch-path",
		"--cpu-prof-dir",
		"--cpu-prof-name",
		"--cpu-prof-interval",
		"--heap-prof-dir",
		"--diagnostic-dir",
		NULL,
	};

	for (const char *word = line->words; (word = next_word(line, word));) {
		if (is_one_of(word, run_no_script) || text_starts_with(word, "--eval="))
			return NULL;
		if (is_one_of(word, take_a_value))
			word = next_word(line, word);
		else if (word[0] != '-')
			return word;
	}
	return NULL;
}
