#include "service/history/layout.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define LATEST_MS (UINT64_MAX / 4 / MILLISECOND)

const struct level levels[LEVEL_COUNT] = {
	[LEVEL_SEGMENT] = { ".", 0, SECOND, true },
	[LEVEL_MINUTES] = { "5m", 5 * MINUTE, 10 * SECOND, true },
	[LEVEL_HOUR] = { "1h", HOUR, MINUTE, false },
	[LEVEL_DAY] = { "1d", DAY, 30 * MINUTE, false },
};

static struct file_path path_with(const struct history_file *file, const char *suffix)
{
	struct file_path path;
	int length = snprintf(path.text, sizeof(path.text), "%s/%llu-%llu",
			      levels[file->level].directory, file->span.start / MILLISECOND,
			      file->span.end / MILLISECOND);

	if (is_version_1(file))
		snprintf(path.text + length, sizeof(path.text) - length, "%s", suffix);
	else
		snprintf(path.text + length, sizeof(path.text) - length,
			 ".%" PRIu64 "-%" PRIu64 ".%llu.nodeprof", file->first, file->last,
			 file->written / MILLISECOND);
	return path;
}

struct file_path file_path(const struct history_file *file)
{
	return path_with(file, ".jsonl.gz");
}

struct file_path profile_path(const struct history_file *file)
{
	return path_with(file, ".pb.gz");
}

typedef struct file_path path_maker(const struct history_file *file);

/* A name is right if its numbers give that name again. */
static bool parse_name(const char *name, enum level_id level, path_maker *path_of,
		       struct history_file *file)
{
	uint64_t numbers[5] = { 0 };
	char *rest = (char *)name;

	array_for_each(number, numbers) {
		*number = strtoull(rest, &rest, 10);
		if (*number > LATEST_MS)
			return false;
		rest += *rest != '\0';
	}
	*file = (struct history_file){ { numbers[0] * MILLISECOND, numbers[1] * MILLISECOND },
				       numbers[2],
				       numbers[3],
				       numbers[4] * MILLISECOND,
				       level };
	if (is_version_1(file))
		file->written = file->span.end;
	return file->span.start <= file->span.end && file->first <= file->last &&
	       (!is_version_1(file) || level == LEVEL_SEGMENT) &&
	       strcmp(name, strchr(path_of(file).text, '/') + 1) == 0;
}

int store_open(int history_fd, unsigned number)
{
	char name[16];
	int fd;

	snprintf(name, sizeof(name), "%u", number);
	fd = openat(history_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int list_level(int store_fd, enum level_id level, path_maker *path_of, file_list *files)
{
	int fd = openat(store_fd, levels[level].directory,
			O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	struct history_file file;
	int err = 0;

	if (!directory) {
		err = -errno;
		file_close(&fd);
		return err == -ENOENT ? 0 : err;
	}
	while (!err && (entry = readdir(directory)))
		if (parse_name(entry->d_name, level, path_of, &file) && !vec_push(files, file))
			err = -ENOMEM;
	closedir(directory);
	return err;
}

static int compare_files(const void *left, const void *right)
{
	const struct history_file *a = left, *b = right;

	if (a->first != b->first)
		return COMPARE(a->first, b->first);
	if (a->level != b->level)
		return COMPARE(b->level, a->level);
	return COMPARE(a->span.start, b->span.start) ?: COMPARE(a->span.end, b->span.end);
}

int store_list(int store_fd, file_list *files)
{
	int err = 0;

	*files = (file_list){ 0 };
	/* Finest first: if a file is deleted before it is seen, its summary is there to be seen
	 * later. */
	for (enum level_id level = 0; level < LEVEL_COUNT && !err; level++)
		err = list_level(store_fd, level, file_path, files);
	vec_sort(files, compare_files);
	return err;
}

int store_list_profiles(int store_fd, file_list *files)
{
	size_t kept = 0;
	int err;

	*files = (file_list){ 0 };
	err = list_level(store_fd, LEVEL_SEGMENT, profile_path, files);
	vec_for_each(file, files)
		if (is_version_1(file) && faccessat(store_fd, file_path(file).text, F_OK, 0) &&
		    errno == ENOENT)
			files->items[kept++] = *file;
	files->count = kept;
	return err;
}

const struct history_file *file_after(const file_list *files, const struct history_file *file)
{
	const struct history_file *next = file + 1;

	while (next < files->items + files->count && next->level < file->level &&
	       next->last <= file->last)
		next++;
	return next;
}

bool file_follows(const struct history_file *file, const struct history_file *before)
{
	if (is_version_1(before))
		return is_version_1(file) && spans_touch(before->span, file->span);
	return file->first == before->last + 1;
}
