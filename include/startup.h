/* What bpf/startup.bpf.c tells src/events/startup. */
#pragma once

#include "core.h"

#define MAX_LISTENS 256
#define MAX_COMPILED_NAME 1024

/* A call of listen() that succeeded, on the main thread of any process. */
struct listen_call {
	uint64_t time; /* monotonic */
	uint32_t pid;
	uint32_t port; /* 0 for a Unix socket */
};

/* The main thread begins to compile a module. */
struct compile_record {
	struct record record;
	uint32_t size; /* 0 where the name could not be read */
	bool is_two_byte;
	uint8_t name[MAX_COMPILED_NAME];
};
