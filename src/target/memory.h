/* The one way to read a target's memory, so that a test can replay it and a fuzzer corrupt it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct memory {
	/* All `size` bytes, or a negative errno. */
	int (*read)(struct memory *memory, uint64_t address, void *out, size_t size);
};

static inline int memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
	return memory->read(memory, address, out, size);
}
