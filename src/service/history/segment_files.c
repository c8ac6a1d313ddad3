#include "service/history/segment_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

struct segment_name segment_name(struct segment_span span, const char *suffix)
{
	struct segment_name name;

	snprintf(name.text, sizeof(name.text), "%" PRIu64 "-%" PRIu64 "%s", span.start_ms,
		 span.end_ms, suffix);
	return name;
}

static bool parse_name(const char *name, const char *suffix, struct segment_span *span)
{
	char *rest;

	span->start_ms = strtoull(name, &rest, 10);
	span->end_ms = *rest ? strtoull(rest + 1, NULL, 10) : 0;
	return span->start_ms <= span->end_ms && span->end_ms < INT64_MAX / MILLISECOND &&
	       strcmp(name, segment_name(*span, suffix).text) == 0;
}

int shelf_open(int history_fd, unsigned number)
{
	char name[16];
	int fd;

	snprintf(name, sizeof(name), "%u", number);
	fd = openat(history_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int compare_spans(const void *left, const void *right)
{
	const struct segment_span *a = left, *b = right;

	return COMPARE(a->start_ms, b->start_ms) ?: COMPARE(a->end_ms, b->end_ms);
}

int shelf_list(int shelf_fd, const char *suffix, segment_list *list)
{
	/* Opened anew, for a position of its own. */
	int fd = openat(shelf_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	struct segment_span span;
	int err = 0;

	if (!directory) {
		err = -errno;
		file_close(&fd);
		return err;
	}
	while (!err && (entry = readdir(directory)))
		if (parse_name(entry->d_name, suffix, &span) && !vec_push(list, span))
			err = -ENOMEM;
	closedir(directory);
	vec_sort(list, compare_spans);
	return err;
}
