/* Checks the quick path's glances against the parser, on memory of this process. */
#pragma once

#include "net/proto/http1_glance.h"
#include "unit/http1_driver.h"

static struct input opened(const char *bytes, size_t size)
{
	struct input input = { 0 };

	input_from_buffer(&input, (uint64_t)bytes, size);
	input_open(&input);
	return input;
}

static uint64_t shape_of(const char *bytes, size_t size)
{
	struct input input = opened(bytes, size);

	return glance_at_request(&input, &(uint64_t){ 1 });
}
