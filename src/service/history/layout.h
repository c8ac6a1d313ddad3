/*
 * How history lies on disk. docs/history.md has the whole design.
 *
 * Each running service locks a store, STATE/history/N, and writes a segment to it every few
 * seconds. Segments are numbered. A summary holds all that a run of them held, and is named after
 * their numbers, so that names alone say which files hold the same time. Finer files are deleted
 * only to make room, and a reader takes each number from one file.
 */
#pragma once

#include <stdint.h>

#include "model/coverage.h"

#define HISTORY_DIRECTORY "history"
#define MAX_STORES 16
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

enum level_id {
	LEVEL_SEGMENT,
	LEVEL_MINUTES,
	LEVEL_HOUR,
	LEVEL_DAY,
	LEVEL_COUNT,
};

struct level {
	const char *directory; /* in the store */
	uint64_t length;       /* a summary holds the files that start in one such window */
	uint64_t step;	       /* of its timeline */
	bool has_ticks;
};

extern const struct level levels[LEVEL_COUNT];

struct history_file {
	struct span span;     /* to the millisecond */
	uint64_t first, last; /* numbers of segments, from 1; both 0 in version 1 */
	uint64_t written;     /* when its last segment was, by the steady clock of retention.h */
	enum level_id level;
};

typedef VEC(struct history_file) file_list;

/* From the store's directory. */
struct file_path {
	char text[128];
};

static inline bool is_version_1(const struct history_file *file)
{
	return !file->first;
}

/* Version 1 has two files to a segment: this, which was written last, and a profile. */
struct file_path file_path(const struct history_file *file);
struct file_path profile_path(const struct history_file *file);

/* A descriptor, or a negative errno. Stores are numbered from 1. */
int store_open(int history_fd, unsigned number);
/*
 * Every file of a store: those of version 1 by time, then the others by number, with each summary
 * just before the files that it holds. The caller frees `files`, also after a failure.
 */
int store_list(int store_fd, file_list *files);
/* Profiles of version 1 that a crash left without their lines. */
int store_list_profiles(int store_fd, file_list *files);

/* In such a list, the first file after `file` that it does not hold. */
const struct history_file *file_after(const file_list *files, const struct history_file *file);

/* Steps through the files that no summary holds. */
#define for_each_outermost(file, files)                                                            \
	for (const struct history_file *(file) = (files)->items;                                   \
	     (file) && (file) < (files)->items + (files)->count; (file) = file_after(files, file))

/* Whether one run of one service wrote both. A service skips a number when it starts. */
bool file_follows(const struct history_file *file, const struct history_file *before);
