#include "format/perf_script/perf_script.h"

#include <string.h>

#include "base/text.h"
#include "format/perf_script/lines.h"

#define MAX_PERF_EVENTS 256
#define MAX_HEAD_LENGTH 512 /* that is looked at to recognise the format */

struct reader {
	struct input *input;
	struct perf_head
		head; /* of the sample being read; its `command` is NULL before the first */
	VEC(uint32_t) locations; /* of its frames, innermost first */
	uint64_t idle_weights[MAX_PERF_EVENTS];
	double clock_ns, clock_count; /* the sum and the number of the CPU clock's periods */
	char storage[MAX_CODE_NAME];
};

bool perf_script_recognises(const struct input *input)
{
	const char *line = input->bytes + strspn(input->bytes, " \t\r\n");
	char copy[MAX_HEAD_LENGTH];

	/* What --header adds. */
	while (*line == '#') {
		line += strcspn(line, "\r\n");
		line += strspn(line, " \t\r\n");
	}
	text_copy(copy, MIN(strcspn(line, "\r\n") + 1, sizeof(copy)), line);
	return perf_head_parse(copy, &(struct perf_head){ 0 });
}

static int add_frame(struct reader *reader, const struct frame *frame)
{
	uint32_t location = stacks_add_location(&reader->input->recording->stacks, frame);

	if (!vec_push(&reader->locations, location))
		return -ENOMEM;
	return input_check_depth(reader->input, reader->locations.count);
}

/* A clock's samples are CPU time. Any other event keeps its name, and weighs its periods. */
static int choose_profile(struct reader *reader, uint64_t *weight)
{
	const struct perf_head *head = &reader->head;
	struct profile profile = { head->event, UNIT_COUNT };
	int index;

	*weight = head->period ?: 1;
	if (!*head->event || strcmp(head->event, "cpu-clock") == 0 ||
	    strcmp(head->event, "task-clock") == 0) {
		profile = (struct profile){ "cpu", UNIT_SAMPLES };
		*weight = 1;
		reader->clock_ns += *head->event ? (double)head->period : 0;
		reader->clock_count++;
	}
	index = recording_add_profile(reader->input->recording, &profile);
	if (index >= MAX_PERF_EVENTS)
		return fail(reader->input->error, -EFBIG, "it has more than %d events, the limit",
			    MAX_PERF_EVENTS);
	return index;
}

static int make_key(struct reader *reader, struct sample_key *key)
{
	struct recording *recording = reader->input->recording;
	const struct perf_head *head = &reader->head;
	struct frame frame;
	int err = 0;

	if (!reader->locations.count && perf_frame_parse(head->rest, &frame, reader->storage))
		err = add_frame(reader, &frame);
	for (size_t i = reader->locations.count; i--;)
		key->stack = stacks_push_location(&recording->stacks, key->stack,
						  reader->locations.items[i]);
	key->pid = head->pid;
	key->thread = recording_intern(
		recording, head->pid && head->pid == head->tid ? "main" : head->command);
	if (!err && head->pid)
		err = input_add_process(reader->input,
					&(struct process){ head->pid, head->command });
	return err;
}

static int end_sample(struct reader *reader)
{
	const struct perf_head *head = &reader->head;
	struct sample_key key = { 0 };
	uint64_t weight;
	int result;

	/* What options such as --show-task-events add is no sample. */
	if (!head->command || text_starts_with(head->event, "PERF_RECORD_"))
		return 0;
	result = choose_profile(reader, &weight);
	if (result < 0)
		return result;
	key.profile = result;
	input_cover(reader->input, head->time_ns, head->time_ns);
	/* Thread 0 is what the kernel runs on an idle CPU. */
	if (!head->tid) {
		reader->idle_weights[key.profile] += weight;
		return 0;
	}
	result = make_key(reader, &key) ?: input_add_sample(reader->input, &key, weight);
	if (result < 0)
		return result;
	return recording_add_tick(reader->input->recording,
				  &(struct tick){ head->time_ns, result, MIN(weight, UINT32_MAX) });
}

static int read_line(struct reader *reader, char *line)
{
	struct perf_head head;
	struct frame frame;
	int err;

	if (*line == '#')
		return 0;
	if (perf_head_parse(line, &head)) {
		err = end_sample(reader);
		reader->head = head;
		reader->locations.count = 0;
		return err;
	}
	if (perf_frame_parse(line, &frame, reader->storage))
		return add_frame(reader, &frame);
	return input_invalid(
		reader->input,
		"line %zu is neither a sample nor a frame of `perf script` with its usual fields",
		reader->input->line_number);
}

static int finish(struct reader *reader)
{
	struct recording *recording = reader->input->recording;
	int cpu = recording_find_profile(recording, "cpu"), err = 0;

	if (cpu >= 0 && reader->clock_count > 0) {
		uint64_t period_ns = to_uint64(reader->clock_ns / reader->clock_count);

		recording->profiles.items[cpu].period_ns = MIN(period_ns, UINT32_MAX);
		recording->end += recording->profiles.items[cpu].period_ns;
	}
	for (uint32_t i = 0; i < recording->profiles.count && !err; i++)
		err = input_note_idle(reader->input, i, reader->idle_weights[i]);
	return err;
}

int perf_script_read(struct input *input)
{
	struct reader reader = { input };
	int err = 0;

	for (char *line; !err && (line = input_next_line(input));)
		err = read_line(&reader, line);
	err = err ?: end_sample(&reader);
	vec_free(&reader.locations);
	return err ?: finish(&reader);
}
