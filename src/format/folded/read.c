#include "format/folded/folded.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"

struct reader {
	struct input *input;
	/* Other tools' files name no thread, and there "main" is a function. */
	bool has_threads;
	struct strings texts;	 /* of frames, so that each is parsed once */
	VEC(uint32_t) locations; /* by the id of its text */
	size_t line_count, two_weight_count;
};

static bool cut_suffix(char *text, const char *suffix)
{
	if (!text_ends_with(text, suffix))
		return false;
	text[strlen(text) - strlen(suffix)] = '\0';
	return true;
}

/* Both the name and the path may hold spaces. */
static char *find_space_before_file(char *text, bool has_line)
{
	char *space = strstr(text, " /");

	if (!space)
		space = strstr(text, " node:");
	if (!space && has_line)
		space = strrchr(text, ' ');
	return space;
}

/* "NAME FILE:LINE". Other runtimes' compiled frames end in _[j] too, and are only a name. */
static void split_script_frame(char *text, struct frame *frame)
{
	char *colon = strrchr(text, ':'), *space;
	uint64_t line = 0;
	bool has_line = colon && colon[1] != '0' && text_to_u64(colon + 1, 1, UINT32_MAX, &line);

	space = find_space_before_file(text, has_line);
	if (!space || (has_line && space + 1 >= colon))
		return;
	*space = '\0';
	if (has_line) {
		*colon = '\0';
		*(frame->awaiting ? &frame->line : &frame->function_line) = line;
	}
	input_unescape(space + 1, ";");
	frame->file = space + 1;
}

static uint32_t parse_frame(struct stacks *stacks, char *text)
{
	struct frame frame = { .name = text, .inlined = cut_suffix(text, "_[i]") };

	frame.awaiting = !frame.inlined && cut_suffix(text, "_[w]");
	if (frame.inlined || frame.awaiting || cut_suffix(text, "_[j]")) {
		frame.kind = FRAME_JS;
		split_script_frame(text, &frame);
	} else if (cut_suffix(text, "_[k]")) {
		frame.kind = FRAME_KERNEL;
	} else if (strcmp(text, NAME_TRUNCATED) == 0) {
		frame.kind = FRAME_MARKER;
	} else if (strcmp(text, NAME_UNKNOWN) == 0 || (*text == '[' && strstr(text, "+0x"))) {
		frame.kind = FRAME_UNNAMED;
	}
	input_unescape(text, ";");
	return stacks_add_location(stacks, &frame);
}

static uint32_t location_of(struct reader *reader, char *text)
{
	char unknown[] = NAME_UNKNOWN;
	uint32_t id;

	if (!*text)
		text = unknown;
	id = strings_intern(&reader->texts, text);
	if (id == STRING_FAILED || !vec_reserve(&reader->locations, id))
		return STACK_FAILED;
	if (id > reader->locations.count)
		reader->locations.items[reader->locations.count++] =
			parse_frame(&reader->input->recording->stacks, text);
	return reader->locations.items[id - 1];
}

/* Of the frame that `text` starts with. */
static bool is_thread_role(const char *text)
{
	static const char *const roles[] = { "main", "libuv-pool", "v8-helper" };
	size_t length = strcspn(text, ";"), prefix = strlen("worker-");

	array_for_each(role, roles)
		if (length == strlen(*role) && text_starts_with(text, *role))
			return true;
	return text_starts_with(text, "worker-") && length > prefix &&
	       prefix + strspn(text + prefix, DIGITS) == length;
}

/* Where a first frame of the form SERVICE-PID has its dash, or NULL. */
static char *find_process_dash(char *line)
{
	char *end = strchr(line, ';'), *dash = end ? memrchr(line, '-', end - line) : NULL;

	if (!dash || dash == line || dash[1] == '0' || end - dash < 2 || end - dash > 10)
		return NULL;
	return dash + 1 + strspn(dash + 1, DIGITS) == end ? dash : NULL;
}

static int take_process(struct reader *reader, char **rest, struct sample_key *key)
{
	char *dash = find_process_dash(*rest), *service;

	/* A worker is a thread, unless a thread follows it: then the service is called "worker". */
	if (!dash || (is_thread_role(*rest) && !is_thread_role(strchr(dash, ';') + 1)))
		return 0;
	key->pid = strtoul(dash + 1, NULL, 10);
	service = strsep(rest, ";");
	*dash = '\0';
	input_unescape(service, ";");
	return input_add_process(reader->input, &(struct process){ key->pid, service });
}

static int read_stack(struct reader *reader, char *rest, struct sample_key *key)
{
	struct recording *recording = reader->input->recording;
	int err = reader->has_threads ? take_process(reader, &rest, key) : 0;

	if (reader->has_threads && (key->pid || is_thread_role(rest))) {
		char *thread = strsep(&rest, ";");

		input_unescape(thread, ";");
		key->thread = recording_intern(recording, thread);
	}
	for (size_t depth = 1; rest && *rest && !err; depth++) {
		uint32_t location = location_of(reader, input_trim(strsep(&rest, ";")));

		key->stack = stacks_push_location(&recording->stacks, key->stack, location);
		err = input_check_depth(reader->input, depth);
	}
	return err;
}

/* What follows the last blank, or all of it. */
static char *last_word(char *line)
{
	char *word = line + strlen(line);

	while (word > line && !isblank((unsigned char)word[-1]))
		word--;
	return word;
}

static int take_weight(struct reader *reader, char *line, uint64_t *weight)
{
	struct input *input = reader->input;
	char *word = last_word(line), *end = word + strspn(word, DIGITS);

	if (end == word || word == line)
		return input_invalid(input,
				     "line %zu is not \"frame;frame WEIGHT\": it ends in '%.40s'",
				     input->line_number, word);
	/* "12.0" is 12, but "12.000" may be twelve thousand. */
	if (strcmp(end, ".") == 0 || strcmp(end, ".0") == 0 || strcmp(end, ".00") == 0)
		*end = '\0';
	if (!text_to_u64(word, 0, MAX_INPUT_WEIGHT, weight))
		return input_invalid(
			input, "on line %zu, the weight '%.40s' is not plain digits, up to 2^53",
			input->line_number, word);
	*word = '\0';
	return 0;
}

static int read_line(struct reader *reader, char *line)
{
	struct sample_key key = { 0 };
	uint64_t weight, other;
	int err = take_weight(reader, line, &weight);

	if (err)
		return err;
	line = input_trim(line);
	reader->line_count++;
	reader->two_weight_count +=
		last_word(line) > line && text_to_u64(last_word(line), 0, UINT64_MAX, &other);
	err = read_stack(reader, line, &key);
	if (!err && weight)
		err = input_add_sample(reader->input, &key, weight);
	return MIN(err, 0);
}

/* "#name" is a private method. */
static bool is_comment(const char *line)
{
	return line[0] == '#' && (!line[1] || strchr("# \t", line[1]));
}

static bool is_from_nodeprof(const char *text)
{
	return strstr(text, "_[j]") || strstr(text, "_[w]") || strstr(text, "libuv-pool;") ||
	       strstr(text, "v8-helper;");
}

int folded_read(struct input *input)
{
	struct reader reader = { .input = input, .has_threads = is_from_nodeprof(input->bytes) };
	int err = recording_add_profile(input->recording, &(struct profile){ "cpu", UNIT_SAMPLES });

	strings_init(&reader.texts);
	for (char *line; !err && (line = input_next_line(input));)
		if (!is_comment(line))
			err = read_line(&reader, line);
	strings_free(&reader.texts);
	vec_free(&reader.locations);
	if (!err && reader.line_count > 1 && reader.two_weight_count == reader.line_count)
		return input_invalid(
			input,
			"every line ends in two weights, as a difference of two profiles does");
	return err;
}
