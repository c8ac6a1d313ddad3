#include "format/perf_script/lines.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/input.h"

#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdef"
#define BLANKS " \t"
#define EVENT_MODIFIERS "ukhIGHpPSDWeb" /* from perf-list(1) */
#define MAX_SECONDS 9000000000

static char *next_word(char *word)
{
	return input_skip_blanks(word + strcspn(word, BLANKS));
}

/* Whether the word is digits, and then exactly `ending`. */
static bool is_number(const char *word, const char *ending)
{
	size_t digits = strspn(word, DIGITS);

	return digits && text_starts_with(word + digits, ending) &&
	       strchr(BLANKS, word[digits + strlen(ending)]);
}

/* "123.456789:" */
static bool parse_time(const char *word, uint64_t *time_ns)
{
	const char *point = word + strspn(word, DIGITS);
	uint64_t seconds = strtoull(word, NULL, 10);

	if (point == word || *point != '.' || !is_number(point + 1, ":") || seconds > MAX_SECONDS)
		return false;
	*time_ns = seconds * SECOND;
	for (uint64_t ns = SECOND / 10; *++point != ':'; ns /= 10)
		*time_ns += ns * (*point - '0');
	return true;
}

/* "TID" or "PID/TID". perf writes -1 for a task that it does not know. */
static bool parse_ids(const char *word, struct perf_head *head)
{
	char *end;
	long first = strtol(word, &end, 10), second = first;
	bool has_pid = end > word && *end == '/';

	if (has_pid)
		second = strtol(end + 1, &end, 10);
	head->pid = has_pid && first > 0 && first <= INT32_MAX ? first : 0;
	head->tid = second;
	return end > word && isblank((unsigned char)*end);
}

static void parse_event(char *word, struct perf_head *head)
{
	size_t length = strcspn(word, BLANKS);
	char *modifiers;

	head->event = word + strlen(word);
	head->rest = word;
	if (!length || (word[length - 1] != ':' && !text_starts_with(word, "PERF_RECORD_")))
		return;
	head->event = word;
	head->rest = next_word(word);
	word[length - 1] = '\0';
	modifiers = strrchr(word, ':');
	if (modifiers && !modifiers[1 + strspn(modifiers + 1, EVENT_MODIFIERS)])
		*modifiers = '\0';
}

/* A command may hold spaces and digits, so it ends where the ids and a time follow. */
bool perf_head_parse(char *line, struct perf_head *head)
{
	for (char *ids = next_word(line); *ids; ids = next_word(ids)) {
		char *word = next_word(ids);

		if (*word == '[' && is_number(word + 1, "]"))
			word = next_word(word);
		if (!parse_time(word, &head->time_ns) || !parse_ids(ids, head))
			continue;
		*ids = '\0';
		head->command = input_trim(line);
		word = next_word(word);
		/* Without an event after it, a number may as well be an address. */
		head->period = 0;
		if (is_number(word, "") &&
		    (!*next_word(word) ||
		     next_word(word)[strcspn(next_word(word), BLANKS) - 1] == ':')) {
			head->period = strtoull(word, NULL, 10);
			word = next_word(word);
		}
		parse_event(word, head);
		return true;
	}
	return false;
}

/* Cuts " (FILE)" off the end. Both a symbol and a file may hold brackets of their own. */
static const char *cut_file(char *text)
{
	char *end = text + strlen(text), *at = end;
	int depth = 0;

	if (at == text || at[-1] != ')')
		return "";
	do
		depth += *--at == ')' ? 1 : *at == '(' ? -1 : 0;
	while (depth && at > text);
	if (depth || (at > text && at[-1] != ' '))
		return "";
	*at = end[-1] = '\0';
	return at + 1;
}

static void cut_offset(char *symbol)
{
	char *plus = strrchr(symbol, '+');

	if (plus && text_starts_with(plus, "+0x") && !plus[3 + strspn(plus + 3, HEX_DIGITS)])
		*plus = '\0';
}

/* A perf map, or what `perf inject --jit` made. */
static bool is_generated_code(const char *file)
{
	const char *name = text_basename(file);

	return (text_starts_with(name, "perf-") && text_ends_with(name, ".map")) ||
	       text_starts_with(name, "jitted-");
}

bool perf_frame_parse(char *line, struct frame *frame, char storage[MAX_CODE_NAME])
{
	size_t digits = strspn(line, HEX_DIGITS);
	char *symbol = next_word(line);
	const char *file;

	if (!digits || !strchr(BLANKS, line[digits]))
		return false;
	file = cut_file(symbol);
	symbol = input_trim(symbol);
	cut_offset(symbol);
	*frame = (struct frame){ .name = symbol };
	if (!*symbol || strcmp(symbol, NAME_UNKNOWN) == 0)
		*frame = (struct frame){ NAME_UNKNOWN, .kind = FRAME_UNNAMED };
	else if (!*file || is_generated_code(file))
		code_name_parse(symbol, frame, storage);
	else if (strcmp(file, "inlined") == 0)
		frame->inlined = true;
	else if (strtoull(line, NULL, 16) > INT64_MAX || text_starts_with(file, "[kernel"))
		frame->kind = FRAME_KERNEL;
	else
		frame->file = file;
	return true;
}
