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

/* As the recording's own functions, within the limits. */
int input_add_process(struct input *input, const struct process *process);
int input_add_sample(struct input *input, const struct sample_key *key, uint64_t weight);
int input_check_depth(struct input *input, size_t depth);
