/*
 * How history lies on disk: STATE/history/SHELF/START-END.pb.gz and .jsonl.gz.
 * Times are Unix milliseconds. Each running service locks a shelf, numbered from 1.
 */
#pragma once

#include <stdint.h>

#include "base/vec.h"

#define HISTORY_DIRECTORY "history"
#define MAX_SHELVES 16
#define PROFILE_SUFFIX ".pb.gz"
#define LINES_SUFFIX ".jsonl.gz" /* written last: a segment exists once this does */

struct segment_span {
	uint64_t start_ms, end_ms;
};

struct segment_name {
	char text[64];
};

typedef VEC(struct segment_span) segment_list;

struct segment_name segment_name(struct segment_span span, const char *suffix);

/* A descriptor, or a negative errno. */
int shelf_open(int history_fd, unsigned number);
/* Appends the segments that have a file with `suffix`, and sorts the list by time. */
int shelf_list(int shelf_fd, const char *suffix, segment_list *list);
