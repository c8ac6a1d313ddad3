#include "service/history/shelf.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "format/gzip.h"
#include "format/history/segment_lines.h"
#include "format/pprof/pprof.h"
#include "service/history/segment_files.h"

#define DRAFT "draft"
#define BLOCK_SIZE 512 /* of st_blocks */
/* Pruning looks at every file, so it makes this fraction of the limits free at a time. */
#define PRUNING_SHARE 20

static uint64_t file_bytes(int directory, struct segment_span span, const char *suffix)
{
	struct stat status;

	if (fstatat(directory, segment_name(span, suffix).text, &status, AT_SYMLINK_NOFOLLOW))
		return 0;
	return MAX(status.st_blocks * BLOCK_SIZE, status.st_size);
}

static uint64_t segment_bytes(int directory, struct segment_span span)
{
	return file_bytes(directory, span, LINES_SUFFIX) +
	       file_bytes(directory, span, PROFILE_SUFFIX);
}

static void remove_segment(int directory, struct segment_span span)
{
	unlinkat(directory, segment_name(span, LINES_SUFFIX).text, 0);
	unlinkat(directory, segment_name(span, PROFILE_SUFFIX).text, 0);
}

/* Keeps the newest segments that fit, and returns their size. */
static uint64_t prune(int directory, const struct history_limits *limits)
{
	uint64_t room = limits->bytes - limits->bytes / PRUNING_SHARE, now = clock_unix();
	uint64_t seen = 0, kept = 0;
	segment_list list = { 0 };

	/* Both, for the profile that a crash left without its lines. */
	shelf_list(directory, LINES_SUFFIX, &list);
	shelf_list(directory, PROFILE_SUFFIX, &list);
	for (size_t i = list.count; i-- > 0;) {
		struct segment_span span = list.items[i];

		if (i && memcmp(&span, &list.items[i - 1], sizeof(span)) == 0)
			continue;
		seen += segment_bytes(directory, span);
		if ((kept && seen > room) || span.end_ms * MILLISECOND + limits->age_ns < now)
			remove_segment(directory, span);
		else
			kept = seen;
	}
	vec_free(&list);
	return kept;
}

static int lock_shelf(int history_fd, unsigned number)
{
	int fd = shelf_open(history_fd, number);

	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0)
		return fd;
	close(fd);
	return -EBUSY;
}

/* What a service left that no longer runs would otherwise stay for ever. */
static void prune_abandoned(const struct shelf *shelf)
{
	struct history_limits by_age = { UINT64_MAX, shelf->limits.age_ns };

	for (unsigned number = 1; number <= MAX_SHELVES; number++) {
		int fd = lock_shelf(shelf->history_fd, number);

		if (fd >= 0)
			prune(fd, &by_age);
		file_close(&fd);
	}
}

int shelf_claim(struct shelf *shelf, int history_fd, const struct history_limits *limits,
		struct error *error)
{
	*shelf = (struct shelf){ .history_fd = history_fd, .fd = -1, .limits = *limits };
	for (unsigned number = 1; number <= MAX_SHELVES; number++) {
		char name[16];

		snprintf(name, sizeof(name), "%u", number);
		if (mkdirat(history_fd, name, 0700) && errno != EEXIST)
			return fail(error, -errno,
				    "cannot keep history: %s. Choose another --state-dir.",
				    strerror(errno));
		shelf->fd = lock_shelf(history_fd, number);
		if (shelf->fd >= 0)
			return 0;
	}
	return fail(
		error, -EBUSY,
		"the limit of %d services to a state directory is reached. Choose another --state-dir.",
		MAX_SHELVES);
}

static int write_profile(FILE *out, const struct recording *segment)
{
	return pprof_write(out, segment, &(struct write_options){ 0 }, NULL);
}

static int write_lines(FILE *out, const struct recording *segment)
{
	FILE *packed = gzip_open(out);
	int err = packed ? segment_lines_write(packed, segment) : -ENOMEM;

	if (packed && fclose(packed) && !err)
		err = errno ? -errno : -EIO;
	return err;
}

static int save(int directory, const char *name, const struct recording *segment,
		int (*writer)(FILE *out, const struct recording *segment))
{
	int fd = openat(directory, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
			0600);
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	int err = out ? writer(out, segment) : -errno;

	if (!err && (fflush(out) || ferror(out) || fdatasync(fd) ||
		     renameat(directory, DRAFT, directory, name)))
		err = errno ? -errno : -EIO;
	if (out)
		fclose(out);
	else
		file_close(&fd);
	if (err)
		unlinkat(directory, DRAFT, 0);
	return err;
}

int shelf_add(struct shelf *shelf, const struct recording *segment)
{
	struct segment_span span = { segment->start / MILLISECOND,
				     MAX(segment->start, segment->end) / MILLISECOND };
	uint64_t now = clock_unix();
	int err = save(shelf->fd, segment_name(span, PROFILE_SUFFIX).text, segment, write_profile);

	err = err ?: save(shelf->fd, segment_name(span, LINES_SUFFIX).text, segment, write_lines);
	if (err)
		remove_segment(shelf->fd, span);
	shelf->bytes += segment_bytes(shelf->fd, span);

	if (now >= shelf->next_pruning || shelf->bytes > shelf->limits.bytes) {
		shelf->bytes = prune(shelf->fd, &shelf->limits);
		shelf->next_pruning = now + shelf->limits.age_ns / PRUNING_SHARE;
		prune_abandoned(shelf);
	}
	return err;
}
