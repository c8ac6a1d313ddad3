/* The two kinds of line in the text of `perf script`. */
#pragma once

#include "model/code_name.h"

struct perf_head {
	char *command;
	uint32_t pid, tid; /* `pid` is 0 unless `perf script -F +pid` wrote it */
	uint64_t time_ns;
	uint64_t period; /* 0 where there is none */
	char *event;	 /* without modifiers such as ":u"; "" where there is none */
	char *rest;	 /* a frame, where the sample has no stack, or a tracepoint's fields */
};

/* Each takes a trimmed line, and cuts it up only if it returns true. */
bool perf_head_parse(char *line, struct perf_head *head);
bool perf_frame_parse(char *line, struct frame *frame, char storage[MAX_CODE_NAME]);
