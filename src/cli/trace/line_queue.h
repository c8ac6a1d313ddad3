/* Lines on their way to a reader: put in the order of time, and never waited for at length. */
#pragma once

#include <stdint.h>

#include "base/macros.h"
#include "base/vec.h"

/* Past this backlog, new lines are lost and counted. */
#define MAX_QUEUED_BYTES (8 * MIB)

struct queued_line {
	uint64_t time, sequence;
	char *text;
	size_t length;
};

struct line_queue {
	int fd;
	VEC(struct queued_line) lines;
	size_t bytes;
	size_t written; /* of the first line, which then stays first */
	uint64_t added, lost;
};

static inline bool line_queue_is_full(const struct line_queue *queue)
{
	return queue->bytes >= MAX_QUEUED_BYTES;
}

/* Takes `text`, from malloc(). NULL counts as lost. */
void line_queue_add(struct line_queue *queue, uint64_t time, char *text, size_t length);

/*
 * Writes the lines up to the time `until`, for as long as the reader takes them and at most until
 * the monotonic `deadline`. Returns 0 or a negative errno: -EPIPE once the reader has gone.
 */
int line_queue_write(struct line_queue *queue, uint64_t until, uint64_t deadline);

/* What is still queued counts as lost. */
void line_queue_free(struct line_queue *queue);
