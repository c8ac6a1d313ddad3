#include "cli/trace/line_queue.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

void line_queue_add(struct line_queue *queue, uint64_t time, char *text, size_t length)
{
	struct queued_line line = { time, queue->added++, text, length };

	if (!text || line_queue_is_full(queue) || !vec_push(&queue->lines, line)) {
		free(text);
		queue->lost++;
		return;
	}
	queue->bytes += length;
}

static int compare_lines(const void *left, const void *right)
{
	const struct queued_line *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->sequence, b->sequence);
}

/*
 * A pipe that polls as writable takes PIPE_BUF bytes without blocking, so the descriptor, which the
 * shell shares, need not be made non-blocking. Only a longer line is ever split.
 */
static size_t gather(const struct line_queue *queue, size_t next, uint64_t until,
		     char chunk[PIPE_BUF])
{
	size_t size = 0;

	for (size_t skip = queue->written; next < queue->lines.count; next++, skip = 0) {
		const struct queued_line *line = &queue->lines.items[next];
		size_t length = MIN(line->length - skip, PIPE_BUF);

		if ((line->time > until && !skip) || size + length > PIPE_BUF)
			break;
		memcpy(chunk + size, line->text + skip, length);
		size += length;
	}
	return size;
}

/* Returns the index of the first line that is not yet whole. */
static size_t advance(struct line_queue *queue, size_t next, size_t size)
{
	queue->written += size;
	for (; next < queue->lines.count && queue->written >= queue->lines.items[next].length;
	     next++) {
		queue->written -= queue->lines.items[next].length;
		queue->bytes -= queue->lines.items[next].length;
		free(queue->lines.items[next].text);
	}
	return next;
}

/* Returns how much it wrote. With nothing to write, it still notices a reader that has gone. */
static ssize_t write_chunk(int fd, const char *chunk, size_t size, uint64_t patience)
{
	struct pollfd output = { fd, POLLOUT };
	ssize_t written;

	if (poll(&output, 1, size ? (int)(patience / MILLISECOND) : 0) <= 0)
		return 0;
	if (output.revents & (POLLERR | POLLHUP))
		return -EPIPE;
	written = size ? write(fd, chunk, size) : 0;
	if (written < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : -errno;
	return written;
}

int line_queue_write(struct line_queue *queue, uint64_t until, uint64_t deadline)
{
	size_t next = 0, settled = queue->written > 0;
	uint64_t now = clock_monotonic();
	ssize_t written;

	if (queue->lines.count > settled)
		qsort(queue->lines.items + settled, queue->lines.count - settled,
		      sizeof(*queue->lines.items), compare_lines);
	do {
		char chunk[PIPE_BUF];
		size_t size = gather(queue, next, until, chunk);

		written = write_chunk(queue->fd, chunk, size, deadline - MIN(now, deadline));
		if (written > 0)
			next = advance(queue, next, written);
	} while (written > 0 && (now = clock_monotonic()) < deadline);

	queue->lines.count -= next;
	if (next)
		memmove(queue->lines.items, queue->lines.items + next,
			queue->lines.count * sizeof(*queue->lines.items));
	return (int)MIN(written, 0);
}

void line_queue_free(struct line_queue *queue)
{
	queue->lost += queue->lines.count;
	vec_for_each(line, &queue->lines)
		free(line->text);
	vec_free(&queue->lines);
}
