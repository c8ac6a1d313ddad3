#include "base/outfile.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/invoker.h"
#include "base/log.h"
#include "base/text.h"

static int cannot_write(struct error *error, const char *path, int err)
{
	const char *remedy = "Choose another path.";

	if (err == -ENOENT)
		remedy = "Create its directory, or choose another path.";
	else if (err == -ENOSPC || err == -EDQUOT)
		remedy = "Free some space, or choose another disk.";
	return fail(error, err, "cannot write %s: %s. %s", path, strerror(-err), remedy);
}

/* Renaming over a pipe or a device would replace it instead of writing to it. */
static bool is_written_in_place(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode));
}

static int create_temporary(struct outfile *file)
{
	int directory_length = text_basename(file->path) - file->path;
	struct stat status;
	uid_t uid;
	gid_t gid;
	int fd;

	if (stat(file->path, &status) == 0 && S_ISDIR(status.st_mode))
		return -EISDIR;
	if (strlen(file->path + directory_length) > NAME_MAX ||
	    snprintf(file->temporary, sizeof(file->temporary), "%.*s.nodeprof-XXXXXX",
		     directory_length, file->path) >= (int)sizeof(file->temporary))
		return -ENAMETOOLONG;
	fd = mkostemp(file->temporary, O_CLOEXEC);
	if (fd < 0)
		return -errno;
	if (invoker_ids(&uid, &gid) && fchown(fd, uid, gid))
		log_warning("%s stays root's: %s.", file->path, strerror(errno));
	return fd;
}

int outfile_open(struct outfile *file, const char *path, struct error *error)
{
	int fd;

	*file = (struct outfile){ .path = path };
	if (strcmp(path, "-") == 0) {
		file->stream = stdout;
		return 0;
	}
	if (is_written_in_place(path)) {
		fd = open(path, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
		fd = fd < 0 ? -errno : fd;
	} else {
		fd = create_temporary(file);
	}
	if (fd < 0)
		return cannot_write(error, path, fd);

	file->stream = fdopen(fd, "w");
	if (!file->stream) {
		close(fd);
		outfile_discard(file);
		return fail_no_memory(error);
	}
	return 0;
}

int outfile_commit(struct outfile *file, struct error *error)
{
	int err = 0;

	if (fflush(file->stream) || ferror(file->stream))
		err = errno ? -errno : -EIO;
	else if (file->temporary[0] &&
		 (fsync(fileno(file->stream)) || rename(file->temporary, file->path)))
		err = -errno;
	else
		file->temporary[0] = '\0';
	outfile_discard(file);
	return err ? cannot_write(error, file->path, err) : 0;
}

void outfile_discard(struct outfile *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	file->stream = NULL;
	if (file->temporary[0])
		unlink(file->temporary);
	file->temporary[0] = '\0';
}

int outfile_check(const char *path, struct error *error)
{
	struct outfile file;
	int err;

	/* Opening a pipe would wait for its reader, and closing it would end that reader. */
	if (is_written_in_place(path))
		return 0;
	err = outfile_open(&file, path, error);
	if (err)
		return err;
	if (file.temporary[0] && write(fileno(file.stream), "", 1) < 0)
		err = cannot_write(error, path, -errno);
	outfile_discard(&file);
	return err;
}
