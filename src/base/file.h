/* Reading descriptors whole or in part. Never mmap: a file that shrinks would raise SIGBUS. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Exactly `size` bytes, or -ENODATA where the file ends first. */
int file_read_at(int fd, void *out, size_t size, uint64_t offset);

/*
 * All that `fd` holds, from its start if it can seek, with a NUL added. The caller frees `*text`.
 * `size` may be NULL. -EFBIG past `limit` bytes.
 */
int file_read_all(int fd, size_t limit, char **text, size_t *size);
int file_read_path(const char *path, size_t limit, char **text, size_t *size);

/* Closes `*fd` unless it is negative, and sets it to -1. */
void file_close(int *fd);
