#include "format/input.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/url.h"

#define MAX_TIME_US 9e15
#define BLANKS " \t\v\f"
#define NO_BREAK_SPACE "\xc2\xa0" /* comes with text that is copied from a web page */

static size_t blank_length(const char *text)
{
	if (*text && strchr(BLANKS, *text))
		return 1;
	return text[0] == NO_BREAK_SPACE[0] && text[1] == NO_BREAK_SPACE[1] ? 2 : 0;
}

char *input_skip_blanks(char *text)
{
	for (size_t length; (length = blank_length(text));)
		text += length;
	return text;
}

char *input_trim(char *text)
{
	char *end;

	text = input_skip_blanks(text);
	for (end = text + strlen(text); end > text;) {
		if (blank_length(end - 1) == 1)
			end--;
		else if (end - text >= 2 && blank_length(end - 2) == 2)
			end -= 2;
		else
			break;
	}
	*end = '\0';
	return text;
}

char *input_next_line(struct input *input)
{
	if (!input->next_line)
		input->next_line = input->bytes;
	while (*input->next_line) {
		char *line = input->next_line, *end = line + strcspn(line, "\r\n");

		input->next_line = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
		input->line_number++;
		*end = '\0';
		line = input_trim(line);
		if (*line)
			return line;
	}
	return NULL;
}

void input_unescape(char *text, const char *also)
{
	size_t size = strlen(text) + 1;
	char *decoded = strchr(text, '%') ? malloc(2 * size) : NULL;

	/* Without memory it stays escaped, which every format writes the same. */
	if (!decoded)
		return;
	url_decode(decoded, text);
	if (strcmp(text_escape(decoded + size, size, decoded, also), text) == 0)
		text_copy(text, size, decoded);
	free(decoded);
}

int input_check_numbers(struct input *input, const struct json *object, const char *const *keys)
{
	for (; *keys; keys++) {
		const struct json *value = json_get(object, *keys);

		if (value && value->type != JSON_NUMBER)
			return input_invalid(input, "\"%s\" is not a number, at byte %td", *keys,
					     value->text - input->bytes);
	}
	return 0;
}

uint32_t input_uint32(const struct json *value)
{
	int64_t number = json_int(value, 0);

	return number > 0 && number <= UINT32_MAX ? number : 0;
}

uint64_t input_microseconds(double us)
{
	return (uint64_t)fmin(fmax(us, 0), MAX_TIME_US);
}

void input_cover(struct input *input, uint64_t start, uint64_t end)
{
	struct recording *recording = input->recording;

	recording->start = recording->end ? MIN(recording->start, start) : start;
	recording->end = MAX(recording->end, MAX(start, end));
}

int input_note_idle(struct input *input, uint32_t profile, uint64_t weight)
{
	const struct profile *of = &input->recording->profiles.items[profile];
	char note[160];

	if (!weight)
		return 0;
	if (of->unit == UNIT_MICROSECONDS)
		snprintf(note, sizeof(note), "Left out as idle: %.1f ms of '%.64s'.",
			 (double)weight / 1000, of->event);
	else
		snprintf(note, sizeof(note), "Left out as idle: %" PRIu64 "%s of '%.64s'.", weight,
			 of->unit == UNIT_SAMPLES ? " samples" : "", of->event);
	return recording_add_note(input->recording, note);
}

int input_add_process(struct input *input, const struct process *process)
{
	int index = recording_add_process(input->recording, process);

	if (index >= MAX_INPUT_PROCESSES)
		return fail(input->error, -EFBIG, "it has more than %d processes, the limit",
			    MAX_INPUT_PROCESSES);
	return MIN(index, 0);
}

int input_add_sample(struct input *input, const struct sample_key *key, uint64_t weight)
{
	if (weight > MAX_INPUT_WEIGHT - input->total_weight)
		return fail(input->error, -EFBIG,
			    "its weights add up to more than 2^53, the limit");
	input->total_weight += weight;
	return recording_add_sample(input->recording, key, weight);
}

int input_check_depth(struct input *input, size_t depth)
{
	if (depth > MAX_INPUT_DEPTH)
		return fail(input->error, -EFBIG, "a stack is deeper than %d frames, the limit",
			    MAX_INPUT_DEPTH);
	if (stacks_count(&input->recording->stacks) > MAX_INPUT_STACKS)
		return fail(input->error, -EFBIG, "its call tree has more than %d nodes, the limit",
			    MAX_INPUT_STACKS);
	return 0;
}
