#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/vec.h"

int file_read_at(int fd, void *out, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)out + done, size - done, offset + done));

		if (got <= 0)
			return got ? -errno : -ENODATA;
		done += got;
	}
	return 0;
}

int file_read_all(int fd, size_t limit, char **text, size_t *size)
{
	VEC(char) bytes = { 0 };
	size_t expected = 0;
	struct stat status;
	ssize_t got;
	int err = 0;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		expected = status.st_size;
	if (expected > limit)
		return -EFBIG;
	lseek(fd, 0, SEEK_SET);

	do {
		size_t needed =
			MAX(expected, bytes.count) + (bytes.count == expected ? 2 : 4 * KIB);

		if (!vec_reserve(&bytes, MAX(needed, 4 * KIB))) {
			err = -ENOMEM;
			break;
		}
		got = TEMP_FAILURE_RETRY(
			read(fd, bytes.items + bytes.count, bytes.capacity - bytes.count - 1));
		if (got < 0)
			err = -errno;
		else if ((bytes.count += got) > limit)
			err = -EFBIG;
	} while (got > 0 && !err);

	if (err) {
		vec_free(&bytes);
		return err;
	}
	bytes.items[bytes.count] = '\0';
	*text = bytes.items;
	if (size)
		*size = bytes.count;
	return 0;
}

int file_read_path(const char *path, size_t limit, char **text, size_t *size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int err = fd < 0 ? -errno : file_read_all(fd, limit, text, size);

	file_close(&fd);
	return err;
}

void file_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}
