/*
 * Preloaded into a server, to time its own reads and writes of sockets from inside. The file that
 * CALL_TIMES names is a ring of 32-bit words: first how many calls there have been, and then for
 * each its nanoseconds, doubled, plus one if it wrote.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define RING_WORDS 8192
/* Smaller calls are the event loop's own signals. */
#define SHORTEST_MESSAGE 16

static uint32_t *ring;

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static ssize_t timed(long number, int fd, uintptr_t bytes, size_t size)
{
	uint64_t start = now();
	ssize_t result = syscall(number, fd, bytes, size);

	if (ring && fd > STDERR_FILENO && result >= SHORTEST_MESSAGE)
		ring[1 + ring[0]++ % RING_WORDS] = 2 * (now() - start) + (number != SYS_read);
	return result;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names */
ssize_t read(int fd, void *bytes, size_t size)
{
	return timed(SYS_read, fd, (uintptr_t)bytes, size);
}

ssize_t write(int fd, const void *bytes, size_t size)
{
	return timed(SYS_write, fd, (uintptr_t)bytes, size);
}

ssize_t writev(int fd, const struct iovec *vectors, int count)
{
	return timed(SYS_writev, fd, (uintptr_t)vectors, count);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

__attribute__((constructor)) static void start(void)
{
	const size_t size = (1 + RING_WORDS) * sizeof(*ring);
	int fd = open(getenv("CALL_TIMES") ?: "", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || ftruncate(fd, size))
		abort();
	ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		abort();
}
