#include "service/history/retention.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define BLOCK_SIZE 512 /* of st_blocks */
#define LONGEST_BELIEVED_STOP DAY

/*
 * When room is short, files go in the order of their age divided by their worth. So where segments
 * reach back an hour, summaries of five minutes reach back twelve, and what exists only once goes
 * last. Version 1 cannot be summarised, and must not keep all newer detail out.
 */
static const unsigned worth_if_summarised[LEVEL_COUNT] = { 1, 12, 144 };
#define WORTH_OF_VERSION_1 100
#define WORTH_OF_ONLY_COPY 10000

uint64_t steady_clock_now(const struct steady_clock *clock)
{
	return clock->at_boot + clock_since_boot();
}

/* Version 1 has only Unix times, and one in the future would make all the rest old. */
static bool is_better_witness(const struct history_file *file, const struct history_file *best,
			      uint64_t now)
{
	if (is_version_1(file))
		return is_version_1(best) && file->written > best->written && file->written <= now;
	return is_version_1(best) || file->written > best->written;
}

struct steady_clock steady_clock_resume(int history_fd)
{
	struct history_file newest = { 0 };
	uint64_t now = clock_unix(), stop;

	for (unsigned number = 1; number <= MAX_STORES; number++) {
		int fd = store_open(history_fd, number);
		file_list files = { 0 };

		if (fd >= 0)
			store_list(fd, &files);
		vec_for_each(file, &files)
			if (is_better_witness(file, &newest, now))
				newest = *file;
		vec_free(&files);
		file_close(&fd);
	}
	stop = span_length((struct span){ newest.span.end, now });
	if (newest.written)
		now = newest.written + (stop <= LONGEST_BELIEVED_STOP ? stop : 0);
	return (struct steady_clock){ now - clock_since_boot() };
}

static uint64_t path_bytes(int store_fd, struct file_path path)
{
	struct stat status;

	if (fstatat(store_fd, path.text, &status, AT_SYMLINK_NOFOLLOW))
		return 0;
	return MAX(status.st_blocks * BLOCK_SIZE, status.st_size);
}

uint64_t history_file_bytes(int store_fd, const struct history_file *file)
{
	return path_bytes(store_fd, file_path(file)) +
	       (is_version_1(file) ? path_bytes(store_fd, profile_path(file)) : 0);
}

static bool remove_file(int store_fd, const struct history_file *file)
{
	bool is_gone = unlinkat(store_fd, file_path(file).text, 0) == 0;

	if (is_version_1(file))
		unlinkat(store_fd, profile_path(file).text, 0);
	return is_gone;
}

struct candidate {
	const struct history_file *file;
	uint64_t bytes, staleness;
	bool is_too_old;
};

/* The first to go comes first. A summary never goes before a file that it holds. */
static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->is_too_old != b->is_too_old)
		return COMPARE(b->is_too_old, a->is_too_old);
	if (a->staleness != b->staleness)
		return COMPARE(b->staleness, a->staleness);
	return COMPARE(a->file->last, b->file->last) ?: COMPARE(a->file->level, b->file->level);
}

static unsigned worth_of(const struct history_file *file, const struct history_file *outermost)
{
	if (is_version_1(file))
		return WORTH_OF_VERSION_1;
	return file == outermost ? WORTH_OF_ONLY_COPY : worth_if_summarised[file->level];
}

static void remove_lone_profiles(int store_fd)
{
	file_list profiles;

	store_list_profiles(store_fd, &profiles);
	vec_for_each(file, &profiles)
		remove_file(store_fd, file);
	vec_free(&profiles);
}

int retention_prune(int store_fd, const struct history_limits *limits, uint64_t now,
		    const atomic_bool *is_stopping, uint64_t *kept_bytes)
{
	uint64_t room = limits->bytes - limits->bytes / PRUNING_SHARE;
	VEC(struct candidate) candidates = { 0 };
	file_list files;
	int err = store_list(store_fd, &files);

	*kept_bytes = 0;
	if (err || !vec_reserve(&candidates, files.count)) {
		vec_free(&files);
		return err ?: -ENOMEM;
	}
	for_each_outermost(outermost, &files)
	{
		const struct history_file *end = file_after(&files, outermost);

		for (const struct history_file *file = outermost; file < end; file++) {
			uint64_t age = span_length((struct span){ file->written, now });
			uint64_t bytes = history_file_bytes(store_fd, file);

			candidates.items[candidates.count++] =
				(struct candidate){ file, bytes, age / worth_of(file, outermost),
						    age > limits->age_ns };
			*kept_bytes += bytes;
		}
	}
	vec_sort(&candidates, compare_candidates);
	vec_for_each(candidate, &candidates) {
		bool is_last = candidate == &candidates.items[candidates.count - 1];

		if (*is_stopping || (!candidate->is_too_old && (is_last || *kept_bytes <= room)))
			break;
		if (remove_file(store_fd, candidate->file))
			*kept_bytes -= candidate->bytes;
	}
	if (files.count && is_version_1(files.items))
		remove_lone_profiles(store_fd);
	vec_free(&candidates);
	vec_free(&files);
	return 0;
}
