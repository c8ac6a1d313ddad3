/* What a process is doing at one moment: its threads, its handles, and what waits in an `await`. */
#pragma once

#include "base/error.h"
#include "model/stacks.h"

enum dump_state {
	DUMP_IDLE,    /* in the event loop, with nothing to do */
	DUMP_BLOCKED, /* in a system call that JavaScript made */
	DUMP_RUNNING,
};

struct dump_thread {
	char thread[24]; /* "main" or "worker-N" */
	uint32_t tid;	 /* 0 where unknown */
	enum dump_state state;
	uint32_t stack;
	bool is_approximate;  /* its waiting calls: objects moved while they were counted */
	uint64_t uncounted;   /* waiting calls past the limit */
	struct error failure; /* a clause on what could not be read; else empty */
};

struct dump_handles {
	const char *type;
	uint64_t count;
};

struct dump_awaiting {
	struct dump_awaiting_key {
		uint32_t thread;	/* an index */
		uint32_t method, route; /* strings of `stacks`; 0 where unknown */
		uint32_t stack;
	} key;
	uint64_t count;
};

struct dump {
	struct stacks stacks;
	VEC(struct dump_thread) threads;
	VEC(struct dump_handles) handles;   /* of all threads */
	VEC(struct dump_awaiting) awaiting; /* the largest count first */
};

void dump_init(struct dump *dump);
void dump_free(struct dump *dump);
