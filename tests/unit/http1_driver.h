/* Runs the kernel's HTTP/1 parser on memory of this process, and writes down what it finds. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "base/macros.h"
#include "net/proto/http1.h"

static long http1_fetch(void *out, uint32_t size, uint64_t address)
{
	memcpy(out, (const void *)address, size);
	return 0;
}

struct driver {
	struct http1_stream stream;
	struct http1_input input;
	struct route_path path;
	size_t steps;
	bool has_failed;
	FILE *out;
};

static void drain(struct driver *driver)
{
	const struct http1_stream *stream = &driver->stream;
	int event = HTTP1_NOTHING;

	for (; event != HTTP1_DRAINED && !driver->has_failed; driver->steps++) {
		event = http1_step(&driver->stream, &driver->input, &driver->path);
		driver->has_failed = event == HTTP1_INVALID;
		if (event == HTTP1_HEAD && stream->is_response)
			fprintf(driver->out, "%u", stream->status);
		else if (event == HTTP1_HEAD)
			fprintf(driver->out, "%s %.*s", http_method_name(stream->method),
				(int)MIN(driver->path.length, ROUTE_PATH_SIZE), driver->path.text);
		else if (event == HTTP1_END || event == HTTP1_INVALID)
			fputc(event == HTTP1_END ? ';' : '!', driver->out);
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
		http1_input_vectors(&driver->input, (uint64_t)vectors, size);
	else
		http1_input_buffer(&driver->input, (uint64_t)copy, size);
	drain(driver);
	free(copy);
}

/*
 * Gives "GET /a;" for a whole request, "200;" for a whole response, and "!" where the input turns
 * invalid. The bytes go in random pieces of at most `piece`, or all at once for 0. The caller frees
 * the result. `steps` may be NULL.
 */
static char *transcribe(bool is_response, const char *bytes, size_t size, size_t piece,
			unsigned seed, size_t *steps)
{
	struct driver driver = { .stream.is_response = is_response };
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
	if (steps)
		*steps = driver.steps;
	return text;
}
