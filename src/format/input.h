/* What the readers of all formats share. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "model/recording.h"

/* Past any of these a file is refused. */
#define MAX_INPUT_SIZE (1024 * MIB) /* also after unpacking */
#define MAX_INPUT_DEPTH 16384	    /* frames in one stack */
#define MAX_INPUT_STACKS 50000000   /* nodes of the call tree */
#define MAX_INPUT_PROCESSES 20000
#define MAX_INPUT_WEIGHT (1ULL << 53) /* of all samples; JavaScript counts no further */

/*
 * A file being read. A reader may change the bytes, and describes a failure in a clause, such as
 * "line 3 has no weight", which format_parse() puts in a sentence.
 */
struct input {
	char *bytes; /* with a NUL at `size` */
	size_t size;
	struct recording *recording; /* starts empty */
	struct error *error;
	uint64_t total_weight;
	char *next_line;
	size_t line_number;
};

/* What V8, and the profilers built on it, call the time in which a thread had nothing to do. */
#define NAME_IDLE "(idle)"

#define input_invalid(input, ...) fail((input)->error, -EINVAL, __VA_ARGS__)

/* The next line that is not blank, trimmed, or NULL. It may end in LF, CRLF or CR. */
char *input_next_line(struct input *input);
char *input_skip_blanks(char *text);
char *input_trim(char *text);
/* Undoes text_escape() in place. Text that it could not have written, such as "%20", stays. */
void input_unescape(char *text, const char *also);

/* Each of the keys, which end in NULL, must be missing or hold a number. */
int input_check_numbers(struct input *input, const struct json *object, const char *const *keys);
#define KEYS(...) ((const char *const[]){ __VA_ARGS__, NULL })
/* 0 unless it is a whole number that fits. */
uint32_t input_uint32(const struct json *value);
/* A time in whole microseconds, within what can still be counted in nanoseconds. */
uint64_t input_microseconds(double us);

/* Widens the recording's span to hold this one. */
void input_cover(struct input *input, uint64_t start, uint64_t end);
/* Says how much of a profile's weight was left out as idle, if any. */
int input_note_idle(struct input *input, uint32_t profile, uint64_t weight);

/* As the recording's own functions, within the limits. */
int input_add_process(struct input *input, const struct process *process);
int input_add_sample(struct input *input, const struct sample_key *key, uint64_t weight);
int input_check_depth(struct input *input, size_t depth);
