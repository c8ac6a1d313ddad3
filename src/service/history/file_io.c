#include "service/history/file_io.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "files/formats.h"
#include "format/gzip.h"
#include "format/history/recording_file.h"
#include "format/history/segment_lines.h"

#define DRAFT "draft"
#define MAX_FILE_BYTES (256 * MIB)

int history_pack(const struct recording *recording, struct packed *packed)
{
	FILE *out;
	int err;

	*packed = (struct packed){ 0 };
	out = open_memstream(&packed->bytes, &packed->size);
	if (!out)
		return -ENOMEM;
	err = recording_file_write(out, recording, NULL, NULL);
	if (ferror(out))
		err = -ENOMEM;
	return fclose(out) ? -ENOMEM : err;
}

/* The worker's account owns these directories, and the reader may be root: no link is followed. */
static int open_directory_of(int store_fd, const char *path, bool may_make)
{
	struct file_path directory;
	int fd;

	snprintf(directory.text, sizeof(directory.text), "%.*s", (int)strcspn(path, "/"), path);
	if (may_make && mkdirat(store_fd, directory.text, 0700) == 0)
		fsync(store_fd);
	else if (may_make && errno != EEXIST)
		return -errno;
	fd = openat(store_fd, directory.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int write_draft(int directory, const struct packed *packed)
{
	int fd = openat(directory, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
			0600);
	ssize_t written = fd < 0 ? -1 : 0;
	int err;

	for (size_t done = 0; written >= 0 && done < packed->size; done += written)
		written = TEMP_FAILURE_RETRY(write(fd, packed->bytes + done, packed->size - done));
	err = written < 0 || fdatasync(fd) ? -errno : 0;
	file_close(&fd);
	return err;
}

int history_save(int store_fd, const char *path, const struct packed *packed)
{
	int directory = open_directory_of(store_fd, path, true);
	int err = directory < 0 ? directory : write_draft(directory, packed);

	if (!err && renameat(directory, DRAFT, directory, strchr(path, '/') + 1))
		err = -errno;
	/* A summary must be there for good before what it holds is deleted. */
	if (!err)
		fsync(directory);
	else if (directory >= 0)
		unlinkat(directory, DRAFT, 0);
	file_close(&directory);
	return err;
}

void history_remove_drafts(int store_fd)
{
	array_for_each(level, levels) {
		int directory = open_directory_of(store_fd, level->directory, false);

		if (directory >= 0)
			unlinkat(directory, DRAFT, 0);
		file_close(&directory);
	}
}

static int unpack_file(int store_fd, const char *path, char **plain, size_t *size,
		       struct error *error)
{
	int directory = open_directory_of(store_fd, path, false), fd = -1, err = MIN(directory, 0);
	char *packed = NULL;

	if (!err) {
		fd = openat(directory, strchr(path, '/') + 1,
			    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
		err = fd < 0 ? -errno : file_read_all(fd, MAX_FILE_BYTES, &packed, size);
	}
	file_close(&fd);
	file_close(&directory);
	if (err)
		return fail(error, err, "%s", strerror(-err));
	err = gzip_unpack(packed, *size, MAX_FILE_BYTES, plain, size, error);
	free(packed);
	return err;
}

static int give(struct recording *loaded, int err, struct recording **recording)
{
	if (err)
		recording_free(loaded);
	*recording = err ? NULL : loaded;
	return err;
}

int history_load_path(int store_fd, const char *path, struct recording **recording,
		      struct error *error)
{
	struct input input = { .recording = recording_new(), .error = error };
	int err = input.recording ? unpack_file(store_fd, path, &input.bytes, &input.size, error)
				  : -ENOMEM;

	err = err ?: recording_file_read(&input);
	free(input.bytes);
	return give(input.recording, err, recording);
}

static int load_version_1(int store_fd, const struct history_file *file,
			  struct recording **recording, struct error *error)
{
	struct recording *loaded = NULL;
	char *profile = NULL, *lines = NULL;
	size_t size = 0;
	int err = unpack_file(store_fd, profile_path(file).text, &profile, &size, error);

	/* The lines are deleted first. */
	if (err == -ENOENT && faccessat(store_fd, file_path(file).text, F_OK, 0) == 0)
		err = fail(error, -EINVAL, "its profile is missing");
	err = err ?: format_parse("its profile", profile, size, &loaded, error);
	err = err ?: unpack_file(store_fd, file_path(file).text, &lines, &size, error);
	err = err ?: segment_lines_read(lines, loaded, error);
	free(profile);
	free(lines);
	return give(loaded, err, recording);
}

int history_load(int store_fd, const struct history_file *file, struct recording **recording,
		 struct error *error)
{
	return is_version_1(file)
		       ? load_version_1(store_fd, file, recording, error)
		       : history_load_path(store_fd, file_path(file).text, recording, error);
}
