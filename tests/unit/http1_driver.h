/* Runs the kernel's HTTP/1 parser on memory of this process, and writes down what it finds. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "base/macros.h"
#include "net/proto/http1.h"

static size_t fetched_bytes;

static long input_fetch(void *out, uint32_t size, uint64_t address)
{
	if (!address)
		return -EFAULT;
	memcpy(out, (const void *)address, size);
	fetched_bytes += size;
	return 0;
}

enum reading {
	REQUESTS,
	REQUESTS_MADE,
	RESPONSES,
};

struct driver {
	struct http1_stream stream;
	struct input input;
	struct http1_text text;
	bool has_failed;
	FILE *out;
};

static void write_head(const struct driver *driver)
{
	const struct http1_stream *stream = &driver->stream;
	const struct route_path *path = &driver->text.path;

	if (stream->is_response)
		fprintf(driver->out, "%u", stream->status);
	else
		fprintf(driver->out, "%s %.*s", http_method_name(stream->method),
			(int)MIN(path->length, ROUTE_PATH_SIZE), path->text);
	if (stream->is_held)
		fputs(" held", driver->out);
}

static void drain(struct driver *driver)
{
	for (int events = 0; !(events & HTTP1_DRAINED) && !driver->has_failed;) {
		events = http1_step(&driver->stream, &driver->input, &driver->text);
		driver->has_failed = events & HTTP1_INVALID;
		if (events & HTTP1_HEAD)
			write_head(driver);
		if (events & (HTTP1_END | HTTP1_INVALID))
			fputc(driver->has_failed ? '!' : ';', driver->out);
	}
}

/* Passes `size` bytes, as one buffer or as three. They are a copy, so that ASan sees overruns. */
static void feed(struct driver *driver, const char *bytes, size_t size, size_t cut)
{
	char *copy = malloc(size);
	struct iovec vectors[] = { { copy, cut }, { NULL, 0 }, { copy + cut, size - cut + 100 } };

	if (!copy)
		abort();
	memcpy(copy, bytes, size);
	if (cut)
		input_from_vectors(&driver->input, (uint64_t)vectors, size);
	else
		input_from_buffer(&driver->input, (uint64_t)copy, size);
	drain(driver);
	free(copy);
}

/*
 * Gives "GET /a;" for a whole request, "200;" for a whole response, and "!" where the input turns
 * invalid. The bytes go in random pieces of at most `piece`, or all at once for 0. The caller frees
 * the result.
 */
static inline char *transcribe(enum reading reading, const char *bytes, size_t size, size_t piece,
			       unsigned seed)
{
	struct driver driver = { .stream.is_response = reading == RESPONSES,
				 .stream.keeps_host = reading == REQUESTS_MADE };
	size_t length;
	char *text;

	driver.out = open_memstream(&text, &length);
	if (!driver.out)
		abort();
	for (size_t at = 0; at < size;) {
		size_t wanted = piece ? 1 + rand_r(&seed) % piece : size;
		size_t count = MIN(wanted, size - at);

		feed(&driver, bytes + at, count, piece ? rand_r(&seed) % count : 0);
		at += count;
	}
	fclose(driver.out);
	return text;
}
